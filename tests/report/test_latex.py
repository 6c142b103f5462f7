"""What goes into a paper: the LaTeX tables and their captions."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from lm_eval_longcode.report.estimates import analyse
from lm_eval_longcode.report.runs import load_sections
from lm_eval_longcode.report.tables import caption, tables_of
from tests.report.reading import NAMES
from tests.support.kinds import GRAPHCODE_KINDS, LONGCODEU_KINDS
from tests.support.runs import LENGTHS, make_record, probe_records, scripted_records, within_window, write_model_run


def all_tasks_records(strength):
    """Return records of every LongCodeU and GraphCode task, with scores that differ by sample and reach the bound."""
    records = []
    for position, kind in enumerate(LONGCODEU_KINDS + GRAPHCODE_KINDS):
        for number in range(30):
            if kind in LONGCODEU_KINDS:
                fields = {"length": LENGTHS[number % 5], "depth": None if kind == "cu_p" else number // 6 / 5 + 0.1}
            else:
                fields = {"turns": 3, "tool_calls": 2, "gold_files": ["a.py"], "files_opened": ["a.py"][: number % 2]}
            score = 1.0 if (number * 7 + position) % 31 < strength else 0.1
            scores = dict.fromkeys(("score", "recall", "precision", "exact_match"), score)
            fields["gold"] = []  # As in a shared file, which spares the grading.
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
@pytest.mark.slow
def test_every_table_compiles_within_the_text_width(tmp_path):
    folders = [
        write_model_run(tmp_path / f"run{number}", name, all_tasks_records(29 - 4 * number) + ladder_records())
        for number, name in enumerate(NAMES)
    ]
    folders.append(write_model_run(tmp_path / "seed", NAMES[1], all_tasks_records(22), seed=1))
    folders.append(write_model_run(tmp_path / "blind", NAMES[0], all_tasks_records(3), options={"context": "none"}))
    troubled = [
        replace(r, status="error") if r.id.endswith("1") else r for r in within_window(ladder_records(), "512k")
    ]
    folders.append(
        write_model_run(tmp_path / "troubled", f"{NAMES[2]}-short", [replace(r, cut_off=1) for r in troubled])
    )
    folders.append(write_model_run(tmp_path / "tools", NAMES[0], ladder_records(), options={"context": "tools"}))
    for step in (1, 2):
        probes = probe_records(lambda kind, group, distance, step=step: step * group % 7 - 1)
        folders.append(write_model_run(tmp_path / f"step{step}", NAMES[1], probes, revision=f"step{step}"))
    failing = [replace(r, status="error", scores={}) if r.id.endswith("7") else r for r in all_tasks_records(20)]
    folders.append(write_model_run(tmp_path / "failing", "failing", failing))
    tables = {}
    for section in load_sections(folders):
        for table in tables_of(analyse(section)):
            name = f"{section.name}-{table.name}"
            tables[name] = table.files(caption(section, table), f"tab:{name}")["tex"]
            assert len(caption(section, table).split()) <= 70, name
            assert ("rebuild" in tables[name]) == name.startswith(("longcodeu", "graphcode"))
    assert {"longcodeu-paper", "graphcode-paper", "codeladder-ways", "codereach-checkpoints"} <= tables.keys()
    preamble = r"\documentclass[11pt]{article}\usepackage{booktabs}\textwidth455pt\textheight650pt\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, "\\clearpage\n".join(tables.values()), r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert re.findall(r"^(?:!|Overfull|.*Float too large|.*multiply).*", done.stdout, re.MULTILINE) == []
    assert done.returncode == 0

    main = tables["longcodeu-ranking"]
    assert main.count(r"\begin{table*}") == 1 and r"\label{tab:longcodeu-ranking}" in main and r"\toprule" in main
    bold = [line for line in main.splitlines() if r"\textbf" in line]
    assert len(bold) == 1 and "Maverick" in bold[0] and bold[0].count(r"\textbf") == 9
