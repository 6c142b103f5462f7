"""Puts the report together."""

from __future__ import annotations

import gc
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lm_eval_longcode.core.tables import as_csv, markdown
from lm_eval_longcode.report.contents import Contents, contents_of, sentence, summary
from lm_eval_longcode.report.figures.pictures import Picture, pictures_of
from lm_eval_longcode.report.figures.style import Widths, assign_styles
from lm_eval_longcode.report.findings import report_notes
from lm_eval_longcode.report.loading import load_sections
from lm_eval_longcode.report.output import write_files
from lm_eval_longcode.report.page.code import CodeRequest
from lm_eval_longcode.report.page.render import MEGABYTES_A_RUN, PageOptions, render_page
from lm_eval_longcode.report.tables.latex import latex
from lm_eval_longcode.report.tables.plain import plain_csv
from lm_eval_longcode.report.tables.samples import samples_csv
from lm_eval_longcode.suites.tasks import Task


@dataclass(frozen=True)
class ReportOptions:
    tasks: Collection[Task] = ()  # empty for all
    labels: Mapping[str, str] = field(default_factory=dict)  # by a run's path, or its model's name
    widths: Widths = field(default_factory=Widths)
    megabytes_a_run: float = MEGABYTES_A_RUN  # of the page
    steps: Mapping[str, int] = field(default_factory=dict)  # of training, with keys as in `labels`
    include_code: bool = False  # of any dataset, in the page
    datasets: Sequence[str] = ()  # where that code is, if not where the runs had it


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A report makes millions of objects that live to its end, and the garbage collector would go over them often."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_collecting_seldom()
def write_report(runs: Sequence[Path], out: Path, options: ReportOptions | None = None) -> str:
    """Write the report of some run folders to `out`, and return its summary for the terminal."""
    options = options or ReportOptions()
    sections = load_sections(runs, options.tasks, options.labels, options.steps)
    styles = assign_styles(sections)
    parts = [contents_of(section) for section in sections]
    pictures = {section.name: pictures_of(section, styles, options.widths) for section in sections}
    notes = list(report_notes(sections))
    files = {
        "headline.txt": _encoded("".join(f"{text}\n" for part in parts for text in part.sentences)),
        "methods.txt": _encoded("\n\n".join(part.methods for part in parts) + "\n"),
        "tables/samples.csv": _encoded(samples_csv(sections)),
    }
    for part in parts:
        files |= _section_files(part, pictures[part.section.name])
    code = CodeRequest(options.datasets) if options.include_code else None
    page = render_page(parts, pictures, notes, files, PageOptions(options.megabytes_a_run, code))
    files |= {name: _encoded(text) for name, text in (page.side_files | {"index.html": page.html}).items()}
    write_files(out, files)
    lines = [line for part in parts for line in summary(part)]
    lines += [sentence(f"Note: {note}") for note in [*notes, *page.notes]]
    return "\n".join([*lines, f"Wrote {out / 'index.html'}"])


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")  # A reply may hold a lone surrogate.


def _section_files(part: Contents, pictures: Sequence[Picture]) -> dict[str, bytes]:
    section, files = part.section, {}
    for table in part.tables:
        name, rows = f"{section.name}-{table.name}", table.text_rows
        files[f"tables/{name}.md"] = _encoded(markdown(table.header, rows))
        files[f"tables/{name}.csv"] = _encoded(as_csv(table.header, rows))
        files[f"numbers/{name}.csv"] = _encoded(plain_csv(table))
        files[f"tables/{name}.tex"] = _encoded(latex(table, f"{section.title}: {table.title}.", f"tab:{name}"))
    for picture in pictures:
        for suffix, content in picture.files.items():
            files[f"figures/{section.name}-{picture.name}.{suffix}"] = content
    return files
