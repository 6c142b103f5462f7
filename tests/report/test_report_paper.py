"""What goes into a paper: the LaTeX tables and the figures."""

import io
import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib
import pytest
from matplotlib.text import Text
from PIL import Image

from lm_eval_longcode.report import contents
from lm_eval_longcode.report.figures import style
from lm_eval_longcode.report.loading import load_sections
from lm_eval_longcode.report.tables.latex import latex
from tests.support.kinds import GRAPHCODE_KINDS, LONGCODEU_KINDS
from tests.support.runs import LENGTHS, make_record, scripted_records, write_model_run

NAMES = [
    "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8",
    "Qwen/Qwen3-Coder-480B-A35B-Instruct",
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "/mnt/checkpoints/WMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWM_global_step_120000/hf",
    "_[é模型] 50% \\input{x} $^$ #1 & ~<b>--",
]


def all_tasks_records(strength):
    """Return records of every LongCodeU and GraphCode task, with scores that differ by sample and reach the bound."""
    golds = {"cu_p": "load", "cu_dfa": "x = 1", "ldu": "Loads a file."}
    records = []
    for position, kind in enumerate(LONGCODEU_KINDS + GRAPHCODE_KINDS):
        for number in range(30):
            if kind in LONGCODEU_KINDS:
                fields = {"length": LENGTHS[number % 5], "depth": None if kind == "cu_p" else number // 6 / 5 + 0.1}
                fields["gold"] = [golds.get(kind, "def load():\n    pass")]
            else:
                fields = {"turns": 3, "gold_files": ["a.py"], "files_opened": ["a.py"][: number % 2]}
            score = 1.0 if (number * 7 + position) % 31 < strength else 0.1
            scores = dict.fromkeys(("score", "recall", "precision", "exact_match"), score)
            usage = {"prompt_tokens": 1_234_567, "cached_tokens": 1_000_000, "completion_tokens": 900}
            records.append(make_record(kind, number, scores=scores, usage=usage, **fields))
    return records


def ladder_records():
    """Return questions at all eight lengths, which make the widest tables."""
    records = scripted_records(["find", "callers"], 6, lambda number, step: 20 - step * (number % 3))
    for length in ("256k", "512k", "1m"):
        records += [replace(r, id=f"{r.id}-{length}", length=length) for r in records if r.length == "128k"]
    return records


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_table_compiles_within_the_text_width(tmp_path, monkeypatch):
    folders = [
        write_model_run(tmp_path / f"run{number}", name, all_tasks_records(29 - 4 * number) + ladder_records())
        for number, name in enumerate(NAMES)
    ]
    folders.append(write_model_run(tmp_path / "seed", NAMES[1], all_tasks_records(22), seed=1))
    folders.append(write_model_run(tmp_path / "blind", NAMES[0], all_tasks_records(3), options={"context": "none"}))
    monkeypatch.setattr(contents, "draw_figures", lambda *arguments: {"average": style.too_few_samples(3)})
    tables = {
        f"{section.name}-{table.name}": latex(table, f"{section.title}.", f"tab:{section.name}-{table.name}")
        for section in load_sections(folders)
        for table in contents.contents_of(section, {}, style.Widths()).tables
    }
    assert {"longcodeu-seeds", "longcodeu-memorisation", "codeladder-length_loss", "graphcode-agents"} <= tables.keys()
    preamble = r"\documentclass[11pt]{article}\usepackage{booktabs}\textwidth455pt\textheight650pt\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, "\\clearpage\n".join(tables.values()), r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert re.findall(r"^(?:!|Overfull|.*Float too large|.*multiply).*", done.stdout, re.MULTILINE) == []
    assert done.returncode == 0

    main = tables["longcodeu-main"]
    assert main.count(r"\begin{table*}") == 1 and r"\label{tab:longcodeu-main}" in main and r"\toprule" in main
    assert "n = 30 samples a task" in main and "(n=" not in main
    bold = [line for line in main.splitlines() if r"\textbf" in line]
    assert len(bold) == 1 and "Maverick" in bold[0] and bold[0].count(r"\textbf") == 9


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_figures_show_the_scores_and_keep_each_run_recognisable(tmp_path):
    def falling(top, count):
        return scripted_records(["find"], count, lambda number, step: top - 2 * step + number % 2 * 2)

    agent = [make_record("upstream_1hop", number, reply='<answer>["load"]</answer>') for number in range(6)]
    one_long_sample = [record for record in falling(12, 6) if record.length != "128k" or record.id.endswith("000")]
    runs = [falling(18, 6), falling(16, 6) + agent, falling(14, 6), one_long_sample + agent]
    folders = [write_model_run(tmp_path / str(number), NAMES[number], records) for number, records in enumerate(runs)]
    sections = {section.name: section for section in load_sections(folders)}
    styles = style.assign_styles(list(sections.values()))
    with matplotlib.rc_context(style.RC_PARAMS):
        figures = {
            f"{name}-{key}": figure
            for name, section in sections.items()
            for key, figure in contents.draw_figures(section, styles, style.Widths()).items()
        }
        files = style.render(figures["codeladder-average"])
        for name, figure in figures.items():
            figure.draw_without_rendering()
            labels = {text: text.get_text().replace("\n", "") for text in figure.findobj(Text) if text.get_visible()}
            for model in NAMES[1], NAMES[3]:
                shown = [text.get_window_extent() for text, label in labels.items() if label == model]
                assert shown and all(figure.bbox.contains(*corner) for box in shown for corner in box.corners()), name

    lines = {line.get_label(): line for line in figures["codeladder-average"].axes[0].lines}
    assert list(lines[NAMES[0]].get_ydata()) == pytest.approx([95, 85, 75, 65, 55])
    assert list(lines[NAMES[3]].get_ydata()) == pytest.approx([65, 55, 45, 35])
    assert (
        len({line.get_color() for line in lines.values()}) == len({line.get_marker() for line in lines.values()}) == 4
    )
    for line in figures["graphcode-strata"].axes[0].lines:
        same_run = lines[line.get_label()]
        assert (line.get_color(), line.get_marker()) == (same_run.get_color(), same_run.get_marker())
        assert list(line.get_ydata()) == pytest.approx([200 / 3])
    *panels, colour_bar = figures["codeladder-heat_map"].axes
    assert colour_bar.get_xlabel() == "F1 (%)" and colour_bar.get_xlim() == (0, 100)
    assert panels[3].images[0].get_array().round().tolist() == [[65, 55, 45, 35, None]]

    image = Image.open(io.BytesIO(files["png"])).convert("RGB")
    colours = [colour for _, colour in image.getcolors()]
    for line in lines.values():
        wanted = bytes.fromhex(line.get_color()[1:])
        assert any(max(abs(a - b) for a, b in zip(colour, wanted, strict=True)) < 12 for colour in colours)
    assert image.width == 606 and b"/Type3" not in files["pdf"] and b"/FontFile2" in files["pdf"]
