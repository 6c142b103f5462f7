"""The tables of a section. Each picks its cells from the section's estimates."""

import itertools
import statistics
from collections.abc import Mapping, Sequence

from lm_eval_longcode.report.estimates import Analysis
from lm_eval_longcode.report.failures import CAUSES
from lm_eval_longcode.report.formats import FEW_REPOS, MISSING, Cell, Score, Table
from lm_eval_longcode.report.frame import AVERAGE, Estimates, Key
from lm_eval_longcode.report.ranking import difference_interval, is_blunted, outcome_of, p_value
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.results.diagnosis import length_span, listed, sentences
from lm_eval_longcode.results.statistics import Estimate
from lm_eval_longcode.suites import KINDS, kinds_of
from lm_eval_longcode.suites.kind import PERCENT, ScoreUnit

Rows = list[list[Cell]]
_TEST_HEADER = ["95% interval", "n", "p (Holm)", "verdict"]
_HOLM = "Verdicts follow the p-values, which are corrected by Holm's method."

# LongCodeU's main table, and the rows that the paper gives. It is in percent, and GraphCode's in shares.
_LONGCODEU_METRICS = {"cu_p": "LCS-R", "cu_sa": "CodeBLEU-R", "cu_dfa": "EM-R"}
_LONGCODEU_METRICS |= dict.fromkeys(("dra_t1", "dra_t2", "sre_t1", "sre_t2"), "CodeBLEU-R") | {"ldu": "BLEU"}
_LONGCODEU_ROWS = {
    "DeepSeek-V2.5": "70.58 82.11 77.47 72.25 56.80 49.08 47.42 85.85 67.70",
    "GPT-4o": "56.42 86.76 87.87 71.58 48.88 44.45 43.14 87.54 65.83",
    "CodeLlama": "68.57 62.41 79.87 68.82 34.94 44.48 36.34 46.92 55.29",
    "Mistral-v0.3": "57.42 63.90 58.00 46.66 18.92 33.91 32.50 58.64 46.24",
    "Claude-3.5-Sonnet": "43.82 40.60 45.65 29.37 28.70 26.55 27.77 41.81 35.53",
    "Phi-3.5": "39.92 46.75 49.52 30.76 9.66 18.99 14.48 34.14 30.53",
}
_GRAPHCODE_ROWS = {
    "GPT-5.4-nano": "0.364 0.170 0.400 6.19 – –",
    "Qwen3-Coder-30B-A3B": "0.351 0.126 0.369 7.29 0.546 0.151",
    "GPT-OSS-20B": "0.313 0.116 0.362 7.72 – –",
    "Mistral-Small-24B": "0.199 0.066 0.211 5.05 – –",
}


def tables_of(analysis: Analysis) -> list[Table]:
    """Return the section's tables. One that would hold no number is left out."""
    papers = {"longcodeu": [_longcodeu_paper], "graphcode": [_graphcode_paper]}.get(analysis.section.suite.name, [])
    makers = [_main, _ranking, *papers, _paired, _effective_length, _by_length, _ways, _checkpoints, _failures]
    return [table for make in makers if (table := make(analysis)) and table.rows]


def caption(section: Section, table: Table) -> str:
    return sentences(f"{section.title}: {table.title}.", table.brief.note, section.caveat)


def heading(task: str) -> str:
    return task if task == AVERAGE else KINDS[task].title


def score_cell(section: Section, found: Estimate) -> Score:
    return Score(found, section.suite.unit, has_few_repos=found.repos < FEW_REPOS <= section.repos)


def _cells(section: Section, estimates: Estimates, keys: Sequence[Key]) -> list[Score]:
    return [score_cell(section, estimates.get(key, Estimate())) for key in keys]


def _mark_best(rows: Mapping[Run, Sequence[Score]], rivals: Sequence[Run]) -> None:
    """Mark the highest score of each column among the models in `rivals`, whose rows rest on the same samples."""
    for column in zip(*(rows[run] for run in rivals if run.role == "model"), strict=True):
        if len(column) > 1 and all(cell.estimate.n for cell in column):
            best = max(column, key=lambda cell: cell.estimate.mean)
            for cell in column:
                cell.is_best = cell.value == best.value


def _own_samples(section: Section) -> str:
    differ = len({run.scored for run in section.runs if run.scored}) > 1
    return "Runs scored different samples; see the ranking." if differ else ""


def _main(analysis: Analysis) -> Table:
    section, unit = analysis.section, analysis.section.suite.unit
    main = analysis.numbers["main"]
    scores = {run: _cells(section, main, [Key(run.label, task) for task in section.columns]) for run in analysis.runs}
    for ranking in analysis.rankings[:1]:
        if all(run.scored == ranking.samples for run in ranking.runs):
            _mark_best(scores, ranking.runs)
    header = ["run", *map(heading, section.columns), "coverage"]
    rows: Rows = [[run.label, *cells, PERCENT.write(run.headline.coverage)] for run, cells in scores.items()]
    if analysis.numbers["seeds"]:
        header.append("seed SD")
        for run, row in zip(scores, rows, strict=True):
            found = [analysis.numbers["seeds"].get(Key(run.label, section.main_task, at=seed)) for seed in run.seeds]
            means = [each.mean for each in found if each]
            row.append(unit.write(statistics.stdev(means)) if len(means) > 1 else MISSING)
    averaged = section.columns.get(AVERAGE, section.kinds)
    sizes = [cell.estimate.n for cells in scores.values() for cell in cells[: len(section.kinds)] if cell.estimate.n]
    span = sorted({min(sizes, default=0), max(sizes, default=0)})
    note = sentences(
        f"In {unit.name}, with 95% intervals. n = {' to '.join(map(str, span))} questions a task.",
        f"The average is of {listed(list(map(heading, averaged)))}." if averaged != section.kinds else "",
        _own_samples(section),
    )
    return Table("main", f"{section.score_title} by task", note, header, rows)


def _ranking(analysis: Analysis) -> Table | None:
    if not analysis.rankings:
        return None
    section, ranking = analysis.section, analysis.rankings[0]
    tasks = [AVERAGE, *ranking.kinds]
    baselines = [run for run in ranking.score if run.role == "baseline" and run not in ranking.runs]
    best = sorted(baselines, key=lambda run: ranking.score[run].mean)[-1:]
    runs = [run for run in analysis.runs if run in ranking.runs] + best
    scores = {run: _cells(section, ranking.scores, [Key(run.label, task) for task in tasks]) for run in runs}
    _mark_best(scores, ranking.runs)
    apart = [run for run in runs if run.role != "model"] if runs[0].role == "model" else []
    places = {run: f"({ranking.place(run)})" if run in apart else str(ranking.place(run)) for run in runs}
    rows: Rows = [[places[run], run.label, *cells] for run, cells in scores.items()]
    note = f"In {section.suite.unit.name}, with 95% intervals, on the {ranking.scope} that all these runs scored."
    note += " A baseline uses no model; its rank is in brackets." if apart else ""
    return Table("ranking", "Ranking", note, ["rank", "run", *map(heading, tasks)], rows, labels=2)


def _tested(found: Estimate, unit: ScoreUnit, ahead: str, behind: str) -> list[str]:
    """Return a difference and the cells under `_TEST_HEADER`."""
    outcome = outcome_of(found)
    unsure = "no difference shown after correction" if is_blunted(found) else "no difference shown"
    return [
        unit.write(found.mean, "+"),
        f"[{', '.join(difference_interval(found, unit, '+'))}]" if found.has_interval else MISSING,
        str(found.n),
        MISSING if outcome == "untested" else p_value(found.p),
        {"ahead": ahead, "behind": behind, "unsure": unsure, "untested": "too few samples to test"}[outcome],
    ]


def _paired(analysis: Analysis) -> Table:
    section, unit = analysis.section, analysis.section.suite.unit
    rows: Rows = []
    for ranking in analysis.rankings:
        span = [length_span(ranking.lengths)] if section.suite.has_lengths else []
        for first, second in ranking.pairs:
            for task in ranking.columns:
                found = analysis.numbers["paired"][Key(first.label, task, against=second.label)]
                cells = _tested(found, unit, ahead="A is better", behind="B is better")
                rows.append([first.label, second.label, heading(task), *span, *cells])
    header = ["A", "B", "task", *(["lengths"] if section.suite.has_lengths else []), "A - B", *_TEST_HEADER]
    note = f"In {unit.difference_name}, on the samples of the ranking; A is named first. {_HOLM}"
    return Table("paired", "Paired differences", note, header, rows, labels=3)


def _lengths_note(section: Section) -> str:
    if not section.pairs_questions:
        return "Each length has other questions."
    questions = section.samples[section.samples["score"].notna()].groupby(["run", "length"]).size()
    is_uneven = (questions < 0.9 * questions.groupby("run").transform("max")).any()
    return "Some lengths lack questions; the figures compare the same ones." if is_uneven else ""


def _effective_length(analysis: Analysis) -> Table | None:
    section = analysis.section
    if not section.suite.has_lengths:
        return None
    rows: Rows = []
    for run in analysis.runs:
        if run.settings.context == "full" and run.scored:
            found = run.headline.effective_length
            keys = [Key(run.label, at=length) for length in section.lengths]
            text = f"{found.text} ({found.remark})" if found.remark else found.text
            cells = _cells(section, analysis.numbers["effective_length"], keys)
            rows.append([run.label, text, *cells, found.interval or MISSING])
    title = section.suite.extent_title
    note = sentences(f"With the score at each length, in {section.suite.unit.name}.", _lengths_note(section))
    return Table("effective_length", title.capitalize(), note, ["run", title, *section.lengths, "95% interval"], rows)


def _by_length(analysis: Analysis) -> Table:
    section = analysis.section
    rows: Rows = []
    for run, task in itertools.product(analysis.runs, section.columns):
        keys = [Key(run.label, task, at=length) for length in section.lengths]
        if any(key in analysis.numbers["by_length"] for key in keys):
            rows.append([run.label, heading(task), *_cells(section, analysis.numbers["by_length"], keys)])
    note = f"In {section.suite.unit.name}, with 95% intervals. A length is the window, in tokens, that a sample fits."
    note, header = sentences(note, _lengths_note(section)), ["run", "task", *section.lengths]
    return Table("by_length", f"{section.score_title} by length", note, header, rows, labels=2)


def _ways(analysis: Analysis) -> Table:
    section, unit = analysis.section, analysis.section.suite.unit
    estimates = analysis.numbers["ways"]
    rows: Rows = []
    for runs in analysis.ways:
        shared = frozenset.intersection(*(run.scored for run in runs))
        lengths = length_span(section.records[key].length for key in shared) or MISSING
        for run in runs if Key(runs[0].label) in estimates else ():
            test = estimates.get(Key(run.label, against=runs[0].label))
            cells = _tested(test, unit, "better", "worse") if test else [MISSING] * (1 + len(_TEST_HEADER))
            if run.role in ("ceiling", "floor"):
                cells[-1] = f"a {run.role}"
            paid = estimates.get(Key(run.label, "all", "paid_tokens"))
            score = score_cell(section, estimates[Key(run.label)])
            rows.append([run.label, lengths, score, f"{paid.mean:.0f}" if paid else MISSING, *cells])
    note = (
        f"In {unit.name}, on the samples that all of a model's ways scored, against its first row. Tokens paid for are "
        f"a sample's, less those from a prompt cache. {_HOLM}"
    )
    header = ["run", "lengths", section.score_title, "tokens paid for", "difference", *_TEST_HEADER]
    return Table("ways", "Ways of giving the code", note, header, rows)


def _checkpoints(analysis: Analysis) -> Table:
    section = analysis.section
    rows: Rows = []
    for training, runs in section.trainings.items():
        for run in runs:
            cells = _cells(section, analysis.numbers["main"], [Key(run.label, task) for task in section.columns])
            rows.append([training, str(run.step), *cells, PERCENT.write(run.headline.coverage)])
    note = f"In {section.suite.unit.name}, with 95% intervals, on the samples that each checkpoint scored."
    header = ["model", "step", *map(heading, section.columns), "coverage"]
    return Table("checkpoints", f"{section.score_title} by training step", note, header, rows, labels=2)


def _failures(analysis: Analysis) -> Table:
    main, counts = analysis.numbers["main"], analysis.numbers["counts"]
    rows = []
    for run in analysis.runs:
        for task, kinds in analysis.section.columns.items():
            if Key(run.label, task, "lost_format") in main:
                score = main[Key(run.label, task)]
                losses = [1 - score.mean, *(main[Key(run.label, task, f"lost_{cause}")].mean for cause in CAUSES)]
                too_long = sum(counts[Key(run.label, kind, "too_long")].mean for kind in kinds) / len(run.replicates)
                rows.append([run.label, heading(task), *map(PERCENT.write, losses), f"{too_long:.0f}", str(score.n)])
    note = (
        "Points lost, of 100. A wrong item is real if the code has it. Format: no answer could be read. Unclassified: "
        "the log does not tell. Too long counts unscored samples."
    )
    header = ["run", "task", "lost", *CAUSES.values(), "too long", "n"]
    return Table("failures", "Where the score was lost", note, header, rows, labels=2)


def _longcodeu_paper(analysis: Analysis) -> Table:
    unit, main = PERCENT._replace(digits=2), analysis.numbers["main"]
    rows = {}
    for run in analysis.runs:
        recalls = [main.get(Key(run.label, kind, "recall"), Estimate()).mean for kind in _LONGCODEU_METRICS]
        rows[run.label] = [unit.write(recall) for recall in (*recalls, statistics.fmean(recalls))]
    header = [*(f"{heading(kind)} {metric}" for kind, metric in _LONGCODEU_METRICS.items()), "Average"]
    note = "In percent. R is recall, by common subsequence (LCS), exact match (EM) or CodeBLEU (CB)."
    return _paper_table(analysis.section, note, header, rows, _LONGCODEU_ROWS)


def _graphcode_paper(analysis: Analysis) -> Table:
    share, turns = PERCENT._replace(scale=1, digits=3), PERCENT._replace(scale=1, digits=2)
    estimates = analysis.numbers["main"] | analysis.numbers["by_hops"]
    task = analysis.section.main_task
    columns = {"F1": (task, "score"), "EM": (task, "exact_match"), "Pass@0.5": (task, "pass@0.5")}
    columns |= {"Avg Turns": (task, "turns"), "F1, 1 hop": ("1hop", "score"), "F1, 2 hops": ("2hop", "score")}
    rows = {
        run.label: [
            (turns if metric == "turns" else share).write(estimates.get(Key(run.label, of, metric), Estimate()).mean)
            for of, metric in columns.values()
        ]
        for run in analysis.runs
    }
    kinds = analysis.section.columns[task]
    note = f"Only {listed(list(map(heading, kinds)))}. " if len(kinds) < len(kinds_of(analysis.section.suite)) else ""
    note += "EM is the share of answers with an F1 of 1, and Pass@0.5 of those with 0.5 or more."
    return _paper_table(analysis.section, note, list(columns), rows, _GRAPHCODE_ROWS)


def _paper_table(
    section: Section, note: str, header: list[str], own: Mapping[str, list[str]], published: Mapping[str, str]
) -> Table:
    """The authors' rows stand beside the runs only on the authors' data."""
    rows = [[label, *cells] for label, cells in own.items() if set(cells) != {MISSING}]
    if rows and section.is_official:
        rows += [[f"{model} (published)", *cells.split()] for model, cells in published.items()]
        note += " Published rows are the authors', from all their samples and their own scorer."
    return Table("paper", "In the paper's terms", sentences(note, _own_samples(section)), ["Model", *header], rows)
