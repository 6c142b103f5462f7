"""The sentence, the ranking, the bold and the exported tables rest on one comparison."""

import random
import re
from dataclasses import replace

import pytest

from lm_eval_longcode.report.contents import contents_of
from lm_eval_longcode.report.tables.latex import latex
from lm_eval_longcode.report.tables.table import Score
from tests.support.runs import LENGTHS, read_table, rows, scripted_records, within_window, write_model_run

KINDS = ["callers", "flow"]
BASELINE = {"backend": "baseline"}


def run(names, count=12, kinds=KINDS):
    """`names` is how many of 20 names are right, at all lengths or at each."""
    by_step = names if isinstance(names, list) else [names] * len(LENGTHS)
    return scripted_records(kinds, count, lambda number, step: by_step[step] + (number * by_step[step]) % 3 - 1)


def tables_of(part):
    return {table.name: table for table in part.tables}


def bold_runs(table):
    label = table.header.index("run")
    return {row[label] for row in table.rows if any(isinstance(cell, Score) and cell.is_best for cell in row)}


def test_a_ranking_that_reverses_with_length_and_a_third_model_with_a_short_window(command, tmp_path):
    runs = {"A": run([17, 17, 17, 1, 1]), "B": run(14), "C": within_window(run(10), "32k")}
    a, b, c = (write_model_run(tmp_path / name, name, records) for name, records in runs.items())
    out = tmp_path / "three"
    code, printed = command("longcode", "report", a, b, c, "--out", out)
    assert code == 0
    assert "The lead of B over A is significant: +17.0 points on the 120 samples (24 questions)" in printed
    assert [(row["run"], row["average"][:4]) for row in read_table(out, "codeladder-ranking")] == [
        ("B", "70.0"),
        ("A", "53.0"),
    ]
    for name in ("ranking", "main"):
        tex = (out / f"tables/codeladder-{name}.tex").read_text()
        (bold,) = [line for line in tex.splitlines() if "textbf" in line]
        assert re.match(r"(1 & )?B &", bold)
    assert "C stands apart from the ranking: it did not fit 48 of the ranked samples, at 64k and 128k" in printed
    assert "significantly behind A, the best of the others there: -35.0 points on the 72 samples" in printed
    assert "C stands apart" in (out / "tables/codeladder-ranking.tex").read_text()
    apart = read_table(out, "codeladder-ranking_apart")
    assert [(row["run"], row["average"][:4]) for row in apart] == [("A", "85.0"), ("B", "70.0"), ("C", "50.0")]
    assert apart[0]["on"].endswith("at 8k to 32k")
    assert "coverage is 60.0% (48 samples at 64k and 128k did not fit the window)" in printed


def test_two_models_are_ranked_on_what_both_fitted(section_of):
    part = contents_of(section_of(("wide", run([14, 14, 14, 1, 1])), ("narrow", within_window(run(13), "32k"))))
    assert part.lead.startswith("The lead of wide over narrow") and "at 8k to 32k" in part.lead
    # The narrow model's own average is the higher one, and must not be in bold.
    assert bold_runs(part.ranking) == {"wide"} and not bold_runs(tables_of(part)["main"])


def test_leftover_runs_do_not_spoil_the_ranking(section_of):
    section = section_of(
        ("weak", run(7)),
        ("strong", run(17)),
        ("trial", run(18, kinds=["find", *KINDS])[::60]),
        ("one task", run(19, kinds=["flow"])),
        ("failed", [replace(record, status="error") for record in run(18)]),
        ("elsewhere", run(18, kinds=["callees"])),
        ("lexical", run(10), BASELINE),
        ("leftovers", run(2), BASELINE),
    )
    part = contents_of(section)
    found = [(row["rank"], row["run"], row["average"][:4]) for row in rows(part.ranking)]
    assert found == [("1", "strong", "85.0"), ("(2)", "lexical (baseline)", "50.0"), ("2", "weak", "35.0")]
    assert part.lead.startswith("The lead of strong over weak is significant: +50.0 points on the 120 samples")
    notes = "\n".join(part.notes)
    assert "trial stands apart from the ranking: it was not run on 118 of the ranked samples" in notes
    assert "one task stands apart from the ranking: it was not run on callers" in notes
    assert "elsewhere is not ranked" in notes
    assert [row["task"] for row in rows(tables_of(part)["paired"]) if row["B"] == "one task"] == ["flow"] * 2


def test_a_lone_model_is_set_against_the_best_baseline_on_its_own_samples(section_of):
    runs = [("m", within_window(run(7), "16k")), ("lexical", run(10), BASELINE), ("oracle", run(19), BASELINE)]
    part = contents_of(section_of(*runs))
    assert part.lead.startswith("The lead of oracle (baseline) over m is significant: +60.0 points on the 48 samples")


def test_the_main_test_is_not_corrected_with_the_tasks_and_a_blunted_test_says_so(section_of):
    def noisy(extra):
        leads = [3, 2, 2, 1, -1, 0, 1, 2, -2, 2, 0, 2]
        return scripted_records(KINDS, 12, lambda number, step: 10 + extra * leads[number])

    part = contents_of(section_of(("a", noisy(1)), ("b", noisy(0))))
    *tasks, main = rows(tables_of(part)["paired"])
    assert main["verdict"] == "A is better" and f"p = {main['p (Holm)']}" in part.lead and "Holm" not in part.lead
    assert {row["verdict"] for row in tasks} == {"no difference shown after correction"}
    assert all(row["95% interval"].startswith("[+") for row in tasks)

    part = contents_of(section_of(("a", noisy(1)), ("b", noisy(0)), ("c", noisy(-1))))
    assert "is not significant" in part.lead and "leaves out 0 only because it is not corrected" in part.lead


def test_errors_mark_a_cell_with_the_range_of_the_full_score(section_of):
    records = scripted_records(["find"], 12, lambda number, step: 20)
    records = [replace(r, status="error") if int(r.id[-3:]) % 3 == 0 and r.length != "8k" else r for r in records]
    tables = tables_of(contents_of(section_of(("m", records))))
    (by_length,) = rows(tables["by_length"])
    assert (by_length["8k"], by_length["16k"]) == ("100.0 (n=12)", "100.0 †66.7–100.0 (n=8)")
    assert rows(tables["main"])[0]["find"] == "100.0 †73.3–100.0 (n=12)"
    tex = latex(tables["main"], "Scores.", "tab:main")
    assert r"\dag{}73.3--100.0" in tex and "the range in which the full score lies" in tex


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


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.slow
def test_adding_a_run_changes_no_headline_and_each_verdict_agrees_with_its_table(section_of, seed):
    rng = random.Random(seed)
    runs = [(name, random_run(rng)) for name in "abcd"]
    fewer, part = contents_of(section_of(*runs[:3])), contents_of(section_of(*runs))
    assert part.sentences[:3] == fewer.sentences and part.headlines.text_rows[:3] == fewer.headlines.text_rows
    assert contents_of(section_of(runs[3])).sentences == part.sentences[3:]

    ranked = rows(part.ranking)
    first, second = ranked[0]["run"], ranked[1]["run"]
    assert re.search(rf"\b{first} (over|against|and) {second}\b", part.lead)
    means = [row[2].estimate.mean for row in part.ranking.rows]
    stated = float(re.search(r"([-+][\d.]+) points", part.lead)[1])
    assert stated >= 0 and stated == pytest.approx(100 * (means[0] - means[1]), abs=0.051)
    assert part.ranking.rows[0][2].is_best and means == sorted(means, reverse=True)
    paired = rows(tables_of(part)["paired"])
    *_, main = (row for row in paired if {row["A"], row["B"]} == {first, second})
    assert abs(float(main["A - B"])) == stated
    assert ("is significant" in part.lead) == (main["verdict"] == f"{'A' if main['A'] == first else 'B'} is better")
    for row in paired:
        if row["95% interval"] != "–":
            low, high = map(float, row["95% interval"].strip("[]").split(","))
            assert row["verdict"] != "A is better" or low >= 0
            assert row["verdict"] != "B is better" or high <= 0
            assert row["verdict"] != "no difference shown" or low <= 0 <= high


@pytest.mark.parametrize("seed", range(8))
def test_a_model_with_a_shorter_window_changes_nothing_for_the_others(section_of, seed):
    rng = random.Random(seed)

    def drawn():
        return scripted_records(KINDS, 6, lambda number, step: rng.randint(5, 20))

    runs = [(name, drawn()) for name in "abc"]
    if seed % 2:  # The short window then leaves more samples than the others share.
        runs = [("a", drawn()), ("b", [record for record in drawn() if record.id < f"{record.id[:-3]}003"])]
    before = contents_of(section_of(*runs))
    runs.insert(rng.randint(0, 3), ("short", within_window(drawn(), rng.choice(LENGTHS[:-1]))))
    after = contents_of(section_of(*runs))
    assert (after.lead, after.ranking.text_rows) == (before.lead, before.ranking.text_rows)
    for name, table in tables_of(before).items():
        if name != "by_repo":  # Its runs are columns.
            kept = [row for row in tables_of(after)[name].text_rows if "short" not in row]
            assert kept == table.text_rows, name
    assert bold_runs(tables_of(after)["main"]) == bold_runs(tables_of(before)["main"])
    assert bold_runs(after.ranking) == bold_runs(before.ranking) != set()
