"""Puts the report together, and writes its folder."""

import contextlib
import gc
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.tables import markdown, one_line
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.report.code import SectionCode
from lm_eval_longcode.report.estimates import Analysis, analyse, number_rows
from lm_eval_longcode.report.figures import Style, assign_styles, charts_of, picture
from lm_eval_longcode.report.formats import frame_csv
from lm_eval_longcode.report.frame import LOSSES, TOKENS
from lm_eval_longcode.report.methods import methods
from lm_eval_longcode.report.overview import overview_of
from lm_eval_longcode.report.page import PHONE_WIDTH, Part, Picture, render_page
from lm_eval_longcode.report.runs import Run, Section, load_sections
from lm_eval_longcode.report.tables import caption, tables_of
from lm_eval_longcode.results.diagnosis import listed, sentences
from lm_eval_longcode.suites.tasks import Task, task_name

_LISTING = ".report-files"  # names the files that the last report wrote
_SAMPLE_COLUMNS = [
    *("run", "task", "id", "repo", "language", "length", "depth", "status"),
    *("score", "recall", "precision", "exact_match", "names_f1", *LOSSES),
    *("turns", "tool_calls", "gold_files_opened", *TOKENS, "evidence_recall", "bits_per_byte"),
    *("length_tokens", "cut_off", "draws", "question_id", "context_id", "seed", "dataset_hash"),
]


class ReportOptions(NamedTuple):
    tasks: Collection[Task] = ()  # empty for all
    labels: Mapping[str, str] = {}  # by a run's path, or its model's name
    steps: Mapping[str, int] = {}  # of training, with keys as in `labels`
    figure_width: float = 6.3  # inches, of a figure with panels
    column_width: float = 3.03  # of any other
    megabytes_a_run: float = 3  # of the page
    include_code: bool = False  # of any dataset, in the page
    datasets: Sequence[str] = ()  # where that code is, if not where the runs had it


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """A report makes millions of objects that live to its end, and the garbage collector would go over them often."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collecting()
def write_report(runs: Sequence[Path], out: Path, options: ReportOptions) -> str:
    """Write the report of some run folders to `out`, and return its summary for the terminal."""
    sections = load_sections(runs, options.tasks, options.labels, options.steps)
    analyses = [analyse(section) for section in sections]
    styles = assign_styles(analyses)
    parts = [_part(analysis, styles, options) for analysis in analyses]
    texts = {
        "headline.txt": "".join(_headline(run) for analysis in analyses for run in analysis.runs),
        "methods.txt": "\n\n".join(part.methods for part in parts) + "\n",
        "numbers.csv": frame_csv(pd.DataFrame(row for analysis in analyses for row in number_rows(analysis))),
        "tables/samples.csv": frame_csv(pd.concat(map(_sample_rows, sections)).round(6)),
    }
    files: dict[str, bytes] = {}
    for part in parts:
        section = part.section
        for table in part.tables:
            name = f"{section.name}-{table.name}"
            written = table.files(caption(section, table), f"tab:{name}")
            texts |= {f"tables/{name}.{suffix}": text for suffix, text in written.items()}
        for chart, pictures, _ in part.pictures:
            files |= {f"figures/{section.name}-{chart.name}.{suffix}": data for suffix, data in pictures.items()}
    files |= {name: text.encode(errors="replace") for name, text in texts.items()}  # A name may hold a lone surrogate.
    notes = list(_notes_on_data(parts))
    page_files, size_note = render_page(parts, notes, files, options.megabytes_a_run)
    write_folder(out, files | page_files)

    lines = [line for part in parts for line in _summary(part)]
    notes += [size_note, *(f"The page lacks some code. {part.code.fault}" for part in parts if part.code.fault)]
    return "\n".join([*lines, *(_line(f"Note: {note}") for note in notes if note), f"Wrote {out / 'index.html'}"])


def _part(analysis: Analysis, styles: Mapping[str, Style], options: ReportOptions) -> Part:
    pictures = []
    for chart in charts_of(analysis):
        is_wide = len(chart.panels) > 1 or chart.name in ("length", "recall")
        width = options.figure_width if is_wide else options.column_width
        files = picture(chart, styles, width, ["png", "pdf"]) if chart.panels else {}
        narrow = picture(chart, styles, PHONE_WIDTH, ["png"])["png"] if files and is_wide else b""
        pictures.append(Picture(chart, files, narrow))
    code = SectionCode(analysis.section, options.include_code, options.datasets)
    return Part(analysis.section, overview_of(analysis), tables_of(analysis), pictures, methods(analysis), code)


def _headline(run: Run) -> str:
    warnings = (finding.text for finding in run.headline.warnings)
    return one_line(sentences(run.headline.sentence(run.name), *warnings)) + "\n"


def _sample_rows(section: Section) -> pd.DataFrame:
    tasks = section.logged["kind"].map({kind: task_name(kind, section.is_official) for kind in section.kinds})
    tokens, data = section.logged["length"].map(WINDOWS).astype(float), section.settings.dataset_hash
    return section.logged.assign(task=tasks, length_tokens=tokens, dataset_hash=data)[_SAMPLE_COLUMNS]


def _notes_on_data(parts: Sequence[Part]) -> Iterator[str]:
    sections = [part.section for part in parts]
    if len({section.suite for section in sections}) < len(sections):
        data = listed([f"{section.title} (hash {section.settings.dataset_hash})" for section in sections])
        yield f"Runs on different data are not compared, since their samples are not the same: {data}."
    if own := [part.section.title for part in parts if part.code.is_withheld]:
        yield f"index.html leaves out the texts of {listed(own)} that may hold your code. --include-code puts them in."


def _line(text: str) -> str:
    """The summary is Markdown, in which a model's name must not open a tag."""
    return re.sub(r"<(?=\S)", "&lt;", one_line(text))


def _summary(part: Part) -> Iterator[str]:
    section, overview = part.section, part.overview
    standings = [standing for group in overview.groups.values() for standing in group]
    yield from (_line(standing.run.headline.sentence(standing.run.name)) + "\n" for standing in standings)
    for table in part.tables:
        if table.name in ("main", "ranking"):
            yield f"{_line(caption(section, table))}\n\n{markdown(table.header, table.text_rows)}"
    if overview.verdict:
        yield _line(overview.verdict.text) + "\n"
    warnings = [f"{standing.run.label}: {text}" for standing in standings for text in standing.warnings]
    yield from (_line(f"Note: {section.title}: {text}") for text in (*overview.warnings, *warnings))


def write_folder(out: Path, files: Mapping[str, bytes]) -> None:
    """Put `files`, whose keys are paths below `out`, in the place of the last report's. A user's own files stay.

    All are written aside first, so that a full disk leaves the last report as it was.
    """
    out.mkdir(parents=True, exist_ok=True)
    listing = out / _LISTING
    earlier = set(listing.read_text(encoding="utf-8", errors="replace").splitlines()) if listing.exists() else set()
    if foreign := [name for name in files if name not in earlier and (out / name).exists()]:
        raise LongcodeError(
            f"{out / foreign[0]} is not listed as a file of an earlier report, and this one would replace it. Move it "
            "away, or give another --out."
        )
    contents = {_LISTING: "".join(f"{name}\n" for name in files).encode(), **files}
    with tempfile.TemporaryDirectory(prefix=".report-", dir=out) as draft:
        for number, (name, content) in enumerate(contents.items()):
            (out / name).parent.mkdir(exist_ok=True)
            Path(draft, str(number)).write_bytes(content)
        for number, name in enumerate(contents):
            Path(draft, str(number)).replace(out / name)
    for path in list(out.glob("*/*")):
        if path.relative_to(out).as_posix() in earlier - set(files):
            path.unlink()  # It would pass for a part of this report.
            if not any(path.parent.iterdir()):
                path.parent.rmdir()
