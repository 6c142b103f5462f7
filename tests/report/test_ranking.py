"""The first screen, the ranking, the bold and the paired tests rest on one comparison."""

import random
from dataclasses import replace

import pytest

from lm_eval_longcode.report.formats import Score
from lm_eval_longcode.report.frame import Key
from lm_eval_longcode.report.overview import overview_of
from lm_eval_longcode.report.tables import tables_of
from tests.report.reading import groups, rows, table
from tests.support.runs import LENGTHS, scripted_records, within_window

KINDS = ["callers", "flow"]
BASELINE = {"backend": "baseline"}


def run(names, count=12, kinds=KINDS):
    """`names` is how many of 20 names are right, at all lengths or at each."""
    by_step = names if isinstance(names, list) else [names] * len(LENGTHS)
    return scripted_records(kinds, count, lambda number, step: by_step[step] + (number * by_step[step]) % 3 - 1)


def bold_runs(analysis, name):
    found = table(analysis, name)
    label = found.header.index("run")
    return {row[label] for row in found.rows if any(isinstance(cell, Score) and cell.is_best for cell in row)}


def verdict(analysis):
    found = overview_of(analysis).verdict
    return found.run.label, found.outcome, found.rival.label


def test_a_ranking_that_reverses_with_length_and_a_third_model_with_a_short_window(analysed):
    analysis = analysed(("A", run([17, 17, 17, 1, 1])), ("B", run(14)), ("C", within_window(run(10), "32k")))
    assert verdict(analysis) == ("B", "ahead", "A") and "17.0 points" in overview_of(analysis).verdict.text
    assert groups(analysis) == {"ranked": ["B", "A"], "model": ["C"]}
    assert [(row["run"], row["average"][:4]) for row in rows(analysis, "ranking")] == [("B", "70.0"), ("A", "53.0")]
    assert bold_runs(analysis, "ranking") == bold_runs(analysis, "main") == {"B"}
    scope = analysis.rankings[1].scope
    apart = [analysis.numbers["ranking_apart"][Key(name, at=scope)].mean for name in "ABC"]
    assert apart == pytest.approx([0.85, 0.7, 0.5]) and scope.endswith("at 8k to 32k")
    (standing,) = overview_of(analysis).groups["model"]
    assert standing.is_on_own_samples and "trails A by 35.0 points" in standing.warnings[0]


def test_two_models_are_ranked_on_what_both_fitted(analysed):
    analysis = analysed(("narrow", within_window(run(13), "32k")), ("wide", run([14, 14, 14, 1, 1])))
    assert verdict(analysis)[0] == "wide" and overview_of(analysis).scope.endswith("at 8k to 32k")
    # The narrow model's own average is the higher one, and must not be in bold.
    assert bold_runs(analysis, "ranking") == {"wide"} and not bold_runs(analysis, "main")


def test_ceilings_floors_and_leftover_runs_stand_apart(analysed):
    analysis = analysed(
        ("weak", run(7)),
        ("strong", run(19), {"options": {"context": "evidence"}}),
        ("strong", run(17)),
        ("strong", run(2), {"options": {"context": "none"}}),
        ("trial", run(18, kinds=["find", *KINDS])[::60]),
        ("one task", run(19, kinds=["flow"])),
        ("failed", [replace(record, status="error") for record in run(18)]),
        ("elsewhere", run(16, kinds=["callees"])),
        ("lexical", run(10), BASELINE),
        ("leftovers", run(2), BASELINE),
    )
    assert groups(analysis) == {
        "ranked": ["strong", "weak"],
        "model": ["one task", "trial", "elsewhere", "failed"],
        "ceiling": ["strong (evidence only)"],
        "baseline": ["lexical (baseline)", "leftovers (baseline)"],
        "floor": ["strong (no context)"],
    }
    found = [(row["rank"], row["run"], row["average"][:4]) for row in rows(analysis, "ranking")]
    assert found == [("1", "strong", "85.0"), ("2", "weak", "35.0"), ("(2)", "lexical (baseline)", "50.0")]
    assert verdict(analysis) == ("strong", "ahead", "weak") and len(analysis.rankings[0].samples) == 120
    assert [row["task"] for row in rows(analysis, "paired") if row["B"] == "one task"] == ["flow"] * 2
    assert not any(
        "(no context)" in row["run"] or "evidence" in row["run"] for row in rows(analysis, "effective_length")
    )
    assert analysis.numbers["memorisation"][Key("strong", against="strong (no context)")].mean == pytest.approx(0.75)


def test_a_lone_model_is_set_against_the_best_baseline_that_is_no_ceiling(analysed):
    runs = [("m", within_window(run(7), "16k")), ("lexical", run(10), BASELINE), ("oracle", run(19), BASELINE)]
    analysis = analysed(*runs)
    assert verdict(analysis) == ("m", "behind", "lexical (baseline)") and len(analysis.rankings[0].samples) == 48
    assert list(groups(analysis)) == ["ranked", "ceiling", "baseline"]
    assert overview_of(analysed(runs[0])).verdict is None


def test_a_warning_stands_once(analysed):
    def cut_off(records):
        return [replace(record, cut_off=1) if record.length == "8k" else record for record in records]

    overview = overview_of(analysed(("a", cut_off(run(9, 6))), ("b", run(8, 6)), ("c", run(7, 6))))
    assert [len(standing.warnings) for standing in overview.groups["ranked"]] == [1, 0, 0]
    assert len(overview.warnings) == len(set(overview.warnings)) == 2  # There are few questions, and few contexts.


def test_the_main_test_is_not_corrected_with_the_tasks_and_a_blunted_test_says_so(analysed):
    def noisy(extra):
        leads = [3, 2, 2, 1, -1, 0, 1, 2, -2, 2, 0, 2]
        return scripted_records(KINDS, 12, lambda number, step: 10 + extra * leads[number])

    analysis = analysed(("a", noisy(1)), ("b", noisy(0)))
    *tasks, main = rows(analysis, "paired")
    assert main["verdict"] == "A is better" and f"p = {main['p (Holm)']}" in overview_of(analysis).verdict.text
    assert {row["verdict"] for row in tasks} == {"no difference shown after correction"}
    assert all(row["95% interval"].startswith("[+") for row in tasks)
    assert verdict(analysed(("a", noisy(1)), ("b", noisy(0)), ("c", noisy(-1)))) == ("a", "unsure", "b")


def random_run(rng):
    level, fall = rng.randint(6, 18), rng.choice([0, 0, 1, 3])
    kinds = rng.choice([KINDS, KINDS, KINDS, ["flow"], ["find", *KINDS]])
    records = scripted_records(kinds, rng.choice([2, 6, 6, 6]), lambda n, step: 0)
    for record in records:
        score = min(20, max(0, level - fall * LENGTHS.index(record.length) + rng.randint(-4, 4))) / 20
        record.scores = dict.fromkeys(("score", "recall", "precision", "exact_match"), score)
        record.gold = []  # As in a shared result, which spares the grading.
    failing = rng.choice([0, 0, 0.03, 0.4])
    records = [replace(r, status="error", scores={}) if rng.random() < failing else r for r in records]
    longest = rng.choice(["16k", "32k", "128k", "128k"])
    return [replace(r, scores={}) if r.status == "too_long" else r for r in within_window(records, longest)]


@pytest.mark.parametrize("seed", range(10))
def test_the_verdict_agrees_with_the_first_screen_and_the_tables(analysed, seed):
    rng = random.Random(seed)
    analysis = analysed(*((name, random_run(rng)) for name in "abcd"))
    overview, paired = overview_of(analysis), rows(analysis, "paired")
    first, outcome, second = verdict(analysis)
    assert [first, second] == groups(analysis)["ranked"][:2] == [row["run"] for row in rows(analysis, "ranking")][:2]
    means = [standing.score.estimate.mean for standing in overview.groups["ranked"]]
    assert means == sorted(means, reverse=True) and first in bold_runs(analysis, "ranking")
    *_, main = (row for row in paired if {row["A"], row["B"]} == {first, second})
    assert abs(float(main["A - B"])) == pytest.approx(100 * (means[0] - means[1]), abs=0.051)
    assert (outcome == "ahead") == (main["verdict"] == f"{'A' if main['A'] == first else 'B'} is better")
    for row in paired:
        if row["95% interval"] != "–":
            low, high = map(float, row["95% interval"].strip("[]").split(","))
            assert row["verdict"] != "A is better" or low >= 0
            assert row["verdict"] != "B is better" or high <= 0
            assert row["verdict"] != "no difference shown" or low <= 0 <= high


@pytest.mark.parametrize("seed", range(4))
def test_a_model_with_a_shorter_window_changes_nothing_for_the_others(analysed, seed):
    rng = random.Random(seed)

    def drawn():
        return scripted_records(KINDS, 6, lambda number, step: rng.randint(5, 20))

    runs = [(name, drawn()) for name in "abc"]
    if seed % 2:  # The short window then leaves more samples than the others share.
        runs = [("a", drawn()), ("b", [record for record in drawn() if record.id < f"{record.id[:-3]}003"])]
    before = analysed(*runs)
    runs.insert(rng.randint(0, 3), ("short", within_window(drawn(), rng.choice(LENGTHS[:-1]))))
    after = analysed(*runs)
    assert overview_of(after).verdict.text == overview_of(before).verdict.text
    for found in tables_of(before):
        assert [row for row in table(after, found.name).text_rows if "short" not in row] == found.text_rows, found.name
    assert bold_runs(after, "ranking") == bold_runs(before, "ranking") != set()
