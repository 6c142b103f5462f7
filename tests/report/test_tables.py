"""The report's estimates and tables, on runs whose behaviour is known."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.datasets import select
from lm_eval_longcode.report import frame
from lm_eval_longcode.report.estimates import analyse
from lm_eval_longcode.report.frame import AVERAGE, Key
from lm_eval_longcode.report.methods import methods
from lm_eval_longcode.report.runs import load_sections
from lm_eval_longcode.report.tables import caption
from lm_eval_longcode.results.estimates import Point, average
from lm_eval_longcode.results.folders import write_run
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.tasks import Task, task_name
from tests.report.reading import rows, table
from tests.support import STORED
from tests.support.kinds import GRAPHCODE_KINDS, LONGCODEU_KINDS
from tests.support.runs import LENGTHS, make_record, model_run, scripted_records, within_window

CAUSES = ["not_found", "miscopied", "wrong_but_real", "invented", "format"]
SAMPLE = st.tuples(st.sampled_from(["find", "flow"]), st.integers(0, 11), st.sampled_from(["8k", "16k"]))


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.dictionaries(SAMPLE, st.none() | st.floats(0, 1), min_size=10), st.sampled_from([1, 4]), st.booleans())
def test_the_frame_gives_the_estimates_of_the_headline(scores, repos, shares_questions):
    records = []
    for (kind, number, length), score in scores.items():
        fields = {"status": "error"} if score is None else {"scores": {"score": score}}
        fields |= {"question_id": f"q{number}" if shares_questions else None, "context_id": f"c{number % 5}{length}"}
        records.append(make_record(kind, number, length=length, repo=f"r{number % repos}", gold=(), **fields))
    samples = frame.frame_of(frame.row_of(frame.draws_of(record)) | {"run": "m"} for record in records)
    found = frame.estimate(samples, {AVERAGE: ["find", "flow"]}, by="length")
    for length in ("8k", "16k"):
        some = [record for record in records if record.length == length]
        points = [Point(record, record.scores["score"]) for record in some if record.scores]
        wanted = average(points, ["find", "flow"], [record for record in some if not record.scores])
        assert (Key("m", at=length) in found) == bool(wanted.n)
        if wanted.n:
            for value, expected in zip(found[Key("m", at=length)], wanted, strict=True):
                assert value == pytest.approx(expected, nan_ok=True)


def planted_reply(sample, cause):
    """Return a reply to a real sample that fails in one way only."""
    kind, gold = KINDS[sample.entry.kind], list(sample.gold)
    if kind.suite.is_agent:
        gold.sort(key=len, reverse=True)  # One letter more makes a very short name another name.
    if cause == "format":
        return "" if kind.answer == "page" else "I could not find it, sorry"
    if cause == "not_found":
        return kind.format_reply(gold[1:]) if len(gold) > 1 else None
    if kind.answer == "page":
        other = next(page for page in sample.context.split("<BEGIN>")[1:] if gold[0][:200] not in page)
        words = gold[0].split(" ")
        wrong = {
            "miscopied": " ".join("xyzzy" if number % 12 == 5 else word for number, word in enumerate(words)),
            "wrong_but_real": other.partition("<END>")[0],
            "invented": "Frobnicates the given widget twice, and returns nothing of value.",
        }
        return kind.format_reply([wrong[cause]])
    known = "\n".join([*sample.gold, *sample.neutral, sample.anchor.name])
    text = sample.context if not kind.suite.is_agent else "\n".join(sample.files.values())
    other = next(f for f in find_functions(text) if f.name not in known and " = " in f.text)
    if kind.answer == "functions":
        wrong = {
            "miscopied": f"{find_functions(gold[0])[0].text}\n    print(1, 2, 3)",
            "wrong_but_real": other.text,
            "invented": "def frobnicate(widget):\n    return widget",
        }
    elif kind.answer == "lines":
        line = next(line for line in re.findall(r"^ +(\w+ = \w+\.\w+)$", text, re.MULTILINE) if line not in known)
        wrong = {"miscopied": gold[0].replace("=", "= ~", 1), "wrong_but_real": line, "invented": "zork = frob(42)"}
    else:
        wrong = {"miscopied": f"{gold[0]}q", "wrong_but_real": other.name, "invented": "frobnicate"}
    return kind.format_reply([wrong[cause], *gold[1:]])


@pytest.mark.parametrize("kind", ["cu_p", "cu_dfa", "cu_sa", "dra_t1", "sre_t2", "ldu", "upstream_1hop"])
@pytest.mark.network
def test_planted_failures_come_out_in_their_own_column(kind):
    selection = select(Task(KINDS[kind]), Options(lengths=("8k",), max_turns=1))
    entry = next(entry for entry in selection.entries() if entry.language == "python")
    for cause in CAUSES:
        job = Job(selection.dataset, entry, selection.setup)
        episode = job.start()
        if (reply := planted_reply(episode.sample, cause)) is None:
            assert KINDS[kind].has_one_answer
            continue
        episode.receive(Reply(reply, "stop"))
        job.finish(episode)
        values = frame.draws_of(judge(job.record))[0].values
        losses = {key: loss for key, loss in values.items() if key.startswith("lost_") and loss}
        assert losses == {f"lost_{cause}": pytest.approx(1 - values["score"])} and values["score"] < 1
        if cause == "miscopied" and KINDS[kind].answer == "functions":
            assert values["names_f1"] == 1


def test_the_failure_table_adds_up_and_old_logs_get_what_they_allow(analysed):
    gold = [f"a.py::Shop.{name}" for name in ("open_door", "count_stock", "sweep", "lock_up")]
    replies = [gold[:3], [*gold[:3], "b.py::Till.ring"], [*gold, "c.py::Ghost.walk"], [*gold[:3], "lock_up"], None]
    records = [
        make_record("callers", number, length="8k", gold=gold, real_items=["b.py::Till.ring", "lock_up"])
        for number in range(len(replies))
    ]
    for record, items in zip(records, replies, strict=True):
        record.reply = KINDS["callers"].format_reply(items) if items else "No idea, sorry"
    analysis = analysed(("new", records), ("old", [replace(record, real_items=None) for record in records]))
    new, old = ([float(value) for value in list(row.values())[2:-1]] for row in rows(analysis, "failures"))
    # Lost in all; not found, miscopied, wrong but real, invented, unclassified, format, budget, repeated; too long.
    assert new == [35.1, 2.9, 5.0, 5.0, 2.2, 0.0, 20.0, 0, 0, 0]
    assert old == [35.1, 2.9, 5.0, 0.0, 0.0, 7.2, 20.0, 0, 0, 0]


def test_slopes_losses_and_the_effective_length_of_paired_questions(analysed):
    analysis = analysed(
        ("steep", scripted_records(["callers", "flow"], 24, lambda n, step: 18 - 2 * step + n % 3 * (step == 4))),
        ("flat", scripted_records(["callers", "flow"], 24, lambda n, step: 16 + (n + step) % 3)),
    )
    numbers = analysis.numbers
    steep, flat = (numbers["slope"][Key(name, at="8k to 128k")] for name in ("steep", "flat"))
    assert (steep.mean, flat.mean) == pytest.approx((-0.09, 0)) and steep.p < 0.001 < 0.05 < flat.p
    assert numbers["slope_paired"][Key("steep", at="8k to 128k", against="flat")].mean == pytest.approx(-0.09)
    losses = [numbers["length_loss"][Key("steep", at=length)] for length in LENGTHS[1:]]
    assert [loss.mean for loss in losses] == pytest.approx([0.1, 0.2, 0.3, 0.35]) and losses[0].n == 48
    effective = rows(analysis, "effective_length")
    assert [(row["run"], row["effective length"], row["95% interval"]) for row in effective] == [
        ("flat", "at least 128k", "128k or more"),
        ("steep", "16k", "16k"),
    ]
    assert numbers["effective_length"][Key("steep", metric="tokens")].mean == 16384
    assert [effective[0][length] for length in LENGTHS] == [
        rows(analysis, "by_length")[2][length] for length in LENGTHS
    ]


def test_the_middle_is_set_against_the_ends(analysed):
    records = scripted_records(["find"], 15, lambda number, step: 16 - 6 * ((number + step) % 5 == 2) + number % 2)
    (middle,) = analysed(("m", records)).numbers["middle"].values()
    assert middle.mean == pytest.approx(-0.3) and middle.p < 0.001


def test_few_samples_give_no_verdict_and_no_interval_leaves_the_scale(analysed):
    few = scripted_records(["cu_p"], 1, lambda number, step: 20 - 4 * step)
    analysis = analysed(("few", few), ("high", scripted_records(["cu_p"], 12, lambda n, step: 20 * (n > 0))))
    assert [key.run for key in analysis.numbers["slope"]] == ["high"]
    assert {row["run"]: row["8k"] for row in rows(analysis, "by_length")} == {
        "few": "100.0 (n=1)",
        "high": "91.7 [73.3, 100.0] (n=12)",
    }
    (paired,) = rows(analysed(("few", few), ("fewer", few[:3])), "paired")
    assert (paired["p (Holm)"], paired["verdict"]) == ("–", "too few samples to test")


def test_an_interval_from_few_repositories_is_marked(analysed):
    records = scripted_records(["find", "flow"], 12, lambda number, step: 10 + number % 5)
    records = [replace(r, repo=f"repo{int(r.id[-3:]) % 3}") if r.kind == "flow" else r for r in records]
    (row,) = rows(analysed(("m", records)), "main")
    assert "‡" in row["flow"] and "‡" not in row["find"]


def test_errors_mark_a_cell_with_the_range_of_the_full_score(analysed):
    records = scripted_records(["find"], 12, lambda number, step: 20)
    records = [replace(r, status="error") if int(r.id[-3:]) % 3 == 0 and r.length != "8k" else r for r in records]
    analysis = analysed(("m", records))
    (by_length,) = rows(analysis, "by_length")
    assert (by_length["8k"], by_length["16k"]) == ("100.0 (n=12)", "100.0 †66.7–100.0 (n=8)")
    assert rows(analysis, "main")[0]["find"] == "100.0 †73.3–100.0 (n=12)" and "†" in table(analysis, "main").brief.note


def test_seeds_are_one_row_but_conditions_and_repeated_runs_are_not(analysed):
    def run(names):
        return scripted_records(["find"], 2, lambda number, step: names)

    analysis = analysed(
        *(("m", run(names), {"seed": seed}) for seed, names in enumerate([8, 10, 12])),
        ("m", run(20)[:1], {"seed": 7}),
        ("m", run(4), {"seed": 8, "options": {"layout": "paper"}}),
        ("m", run(6), {"seed": 9, "description": "Be brief."}),
    )
    found = {
        re.sub(r"prompt \w{6}", "prompt", row["run"]): (row["find"], row["seed SD"]) for row in rows(analysis, "main")
    }
    assert found == {
        "m (3 seeds)": ("50.0 (n=2)", "10.0"),
        "m": ("100.0 (n=1)", "–"),
        "m (paper layout)": ("20.0 (n=2)", "–"),
        "m (prompt)": ("30.0 (n=2)", "–"),
    }
    by_seed = {key.at: found.mean for key, found in analysis.numbers["seeds"].items()}
    assert by_seed == pytest.approx({"0": 0.4, "1": 0.5, "2": 0.6})


def test_the_draws_of_a_sample_count_once_with_their_mean(analysed):
    def draw(reply, **fields):
        return make_record("upstream_1hop", 0, reply=reply, turns=1, real_items=[], **fields)

    others = [draw("No idea, sorry"), draw('<answer>["load", "save"]</answer>'), draw('<answer>["load", "x"]</answer>')]
    analysis = analysed(("m", [draw("", status="error", other_draws=others)], {"repeats": 4}))
    assert rows(analysis, "main") == [{"run": "m (4 draws)", "upstream 1hop": "50.0 (n=1)", "coverage": "75.0"}]
    (lost,) = rows(analysis, "failures")
    assert (lost["lost"], lost["format"], lost["invented"]) == ("50.0", "33.3", "16.7")
    counts = {key.metric: found.mean for key, found in analysis.numbers["counts"].items() if key.task == "all"}
    assert counts == {"samples": 4, "ok": 2, "unparsed": 1, "too_long": 0, "error": 1}


def test_the_account_of_agents_tokens_and_incidents(analysed):
    usage = {"prompt_tokens": 1000, "cached_tokens": 600, "completion_tokens": 50}
    shared = {"gold_files": ["a.py", "b.py"], "usage": usage, "turns": 2, "tool_calls": 3, "truncation_check": "usage"}
    outcomes = [
        {"reply": '<answer>["load", "save"]</answer>', "files_opened": ["a.py", "b.py", "c.py"]},
        {"reply": '<answer>["load", "drop"]</answer>', "files_opened": ["a.py"], "window_full": True},
        {"reply": "<think>Let me see"},
        {"status": "error", "filtered": True},
    ]
    records = [make_record("upstream_1hop", number, **shared, **fields) for number, fields in enumerate(outcomes)]
    facts = {"replies": 7, "cached_replies": 2, "temperature": None, "sent": {"top_p": 0.9}}
    analysis = analysed(("m", records, facts | {"refused_fields": {"temperature": None}, "available": 125}))

    def of(name, task="upstream_1hop"):
        return {key.metric: found.mean for key, found in analysis.numbers[name].items() if key.task == task}

    assert of("agents") == {"score_all_opened": 1, "score_some_missed": 0.25}
    assert {"gold_files_opened": 0.5, "tool_calls": 3, "paid_tokens": 450}.items() <= of("main").items()
    wanted = {"window_full": 1, "filtered": 1, "reasoning_only": 1, "replies": 7, "cached_replies": 2}
    assert (wanted | {"prompt_tokens": 4000, "cached_tokens": 2400}).items() <= of("counts", "all").items()
    assert all(said in methods(analysis) for said in ("top_p 0.9", "refused temperature", "4 of 125", "3 were scored"))


def test_repeated_output_is_a_cause_and_what_was_too_long_stands_beside_it(analysed):
    records = within_window(scripted_records(["find"], 6, lambda number, step: 20), "64k")
    fault = {"reply": "!" * 400, "cut_off": 1, "finish_reason": "length"}
    analysis = analysed(("m", [replace(r, **fault) if r.length == "64k" else r for r in records]))
    (lost,) = rows(analysis, "failures")
    assert (lost["repeated output"], lost["reply budget"], lost["too long"]) == ("25.0", "0.0", "6")
    assert table(analysis, "failures").brief.header == ["run", "task", "lost", "repeated output", "too long", "n"]


def test_the_methods_say_shared_settings_once_and_which_run_had_the_others(analysed):
    def run(name, count, **facts):
        return name, scripted_records(["callers"], count, lambda n, step: 9 + (n * len(name) + step) % 3), facts

    text = methods(analysed(run("a", 12, window=32768, prompt_version="4"), run("bb", 12), run("cc", 12)))
    assert (
        "a ran with prompt version 4 and a window of 32768 tokens" in text and "but a ran with prompt version 1" in text
    )
    assert text.count("greedy") == text.count("was given") == 1
    assert all(word in text for word in ("paired t-tests", "Holm", "effective length", "jackknife"))
    text = methods(analysed(run("a", 1, backend="imported")))
    assert not any(word in text for word in ("test", "Holm", "effective", "Intervals", "greedy", "seed", "budget"))


def test_a_folder_of_the_first_release_keeps_its_scores():
    longcodeu, graphcode = map(analyse, load_sections([STORED / "format_1/run"]))
    (lost,) = rows(longcodeu, "failures")
    assert lost["found but miscopied"] == lost["lost"] == "18.6"
    assert graphcode.numbers["main"][Key("m", "upstream_1hop", "tool_calls")].mean == 1


def with_scores(kind, number, official, **scores):
    length = "8k" if kind in LONGCODEU_KINDS else None
    return make_record(
        kind, number, length=length, gold=(), official=official, scores=scores, turns=None if length else 3
    )


@pytest.mark.parametrize("official", [False, True])
def test_the_papers_tables_have_their_columns_and_their_rows_only_on_their_data(tmp_path, official):
    def analysed(records):
        run = model_run("m", records)
        for task, (record,) in run.records.items():
            run.facts(task)["task"] = task_name(record.kind, official)
        write_run(tmp_path / record.kind, run)
        return analyse(*load_sections([tmp_path / record.kind]))

    records = [
        with_scores(kind, 0, official, score=0, recall=n / 10, precision=0) for n, kind in enumerate(LONGCODEU_KINDS)
    ]
    analysis = analysed(records)
    own, *published = rows(analysis, "paper")
    assert list(own.items())[1:4] == [("CU_P LCS-R", "0.00"), ("CU_SA CodeBLEU-R", "20.00"), ("CU_DFA EM-R", "10.00")]
    assert (own["LDU BLEU"], own["Average"]) == ("70.00", "35.00") and bool(published) == official
    assert ("rebuild" in caption(analysis.section, table(analysis, "paper"))) != official
    for row in published:
        *recalls, mean = map(float, list(row.values())[1:])
        assert sum(recalls) / 8 == pytest.approx(mean, abs=0.006)

    scores = {kind: 1.0 if "1hop" in kind else 0.25 for kind in GRAPHCODE_KINDS}
    records = [with_scores(kind, 0, official, score=f1, exact_match=float(f1 == 1)) for kind, f1 in scores.items()]
    own, *published = rows(analysed(records), "paper")
    assert list(own) == ["Model", "F1", "EM", "Pass@0.5", "Avg Turns", "F1, 1 hop", "F1, 2 hops"]
    assert list(own.values()) == ["m", "0.625", "0.500", "0.500", "3.00", "1.000", "0.250"]
    assert bool(published) == official
