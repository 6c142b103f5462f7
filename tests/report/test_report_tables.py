"""The report's tables and sentences, on runs whose behaviour is known."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.datasets import select
from lm_eval_longcode.report.contents import contents_of
from lm_eval_longcode.report.estimates import curve
from lm_eval_longcode.report.loading import load_sections
from lm_eval_longcode.report.outcomes import outcome_of
from lm_eval_longcode.report.tables import account, diagnosis, extents, lengths, scores
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.tasks import Task
from tests.support import STORED
from tests.support.runs import LENGTHS, make_record, rows, scripted_records, table_rows, within_window

OLD_RUN = STORED / "format_1/run"
CAUSES = ["not_found", "miscopied", "wrong_but_real", "invented", "format"]


def main_rows(section):
    return table_rows(section, "main")


def notes(section):
    return "\n".join(contents_of(section).notes)


def methods(section):
    return contents_of(section).methods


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
        values = outcome_of(judge(job.record)).values
        losses = {key: loss for key, loss in values.items() if key.startswith("lost_") and loss}
        assert losses == {f"lost_{cause}": pytest.approx(1 - values["score"])} and values["score"] < 1
        if cause == "miscopied" and KINDS[kind].answer == "functions":
            assert values["names_f1"] == 1


def test_the_failure_table_adds_up_and_old_logs_get_what_they_allow(section_of):
    gold = [f"a.py::Shop.{name}" for name in ("open_door", "count_stock", "sweep", "lock_up")]
    replies = [gold[:3], [*gold[:3], "b.py::Till.ring"], [*gold, "c.py::Ghost.walk"], [*gold[:3], "lock_up"], None]
    records = [
        make_record("callers", number, length="8k", gold=gold, real_items=["b.py::Till.ring", "lock_up"])
        for number in range(len(replies))
    ]
    for record, items in zip(records, replies, strict=True):
        record.reply = KINDS["callers"].format_reply(items) if items else "No idea, sorry"
    section = section_of(("new", records), ("old", [replace(record, real_items=None) for record in records]))
    new, old = ([float(value) for value in list(row.values())[2:-1]] for row in rows(diagnosis.failure_table(section)))
    # Lost in all; not found, miscopied, wrong but real, invented, unclassified, format, budget, repeated; too long.
    assert new == [35.1, 2.9, 5.0, 5.0, 2.2, 0.0, 20.0, 0, 0, 0]
    assert old == [35.1, 2.9, 5.0, 0.0, 0.0, 7.2, 20.0, 0, 0, 0]


def test_slopes_losses_and_the_effective_length_of_paired_questions(section_of):
    section = section_of(
        ("steep", scripted_records(["callers", "flow"], 24, lambda n, step: 18 - 2 * step + n % 3 * (step == 4))),
        ("flat", scripted_records(["callers", "flow"], 24, lambda n, step: 16 + (n + step) % 3)),
    )
    slopes = [row for row in rows(lengths.slope_table(section)) if row["task"] == "average"]
    assert [(row["slope"], row["verdict"]) for row in slopes] == [("-9.0", "falls"), ("+0.0", "no change shown")]
    paired = table_rows(section, "slope_paired")[-1]
    assert (paired["A - B"], paired["verdict"], paired["lengths"]) == ("-9.0", "A falls faster", "8k–128k")
    losses = [row for row in rows(lengths.loss_table(section)) if (row["run"], row["task"]) == ("steep", "average")]
    assert [row["loss"] for row in losses] == ["+10.0", "+20.0", "+30.0", "+35.0"] and losses[0]["n"] == "48"
    effective = rows(extents.effective_length_table(section))
    assert [(row["effective length"], row["95% interval"]) for row in effective] == [
        ("16k", "16k"),
        ("128k", "128k or more"),
    ]
    by_length = table_rows(section, "by_length")[2]
    assert [effective[0][length] for length in LENGTHS] == [by_length[length] for length in LENGTHS]
    assert "same questions" in methods(section) and "questions differ" not in methods(section)


def test_few_samples_give_no_verdict_and_no_interval_leaves_the_scale(section_of):
    def names(number, step):
        return 0 if number == 0 else 20

    few = scripted_records(["cu_p"], 1, lambda number, step: 20 - 4 * step)
    section = section_of(("few", few), ("high", scripted_records(["cu_p"], 12, names)))
    assert [row["effective length"] for row in rows(extents.effective_length_table(section))] == [
        "– (too few samples at 8k)",
        "128k",
    ]
    assert [row["run"] for row in rows(lengths.slope_table(section))] == ["high"]
    by_length = table_rows(section, "by_length")
    assert [row["8k"] for row in by_length] == ["100.0 (n=1)", "91.7 [73.3, 100.0] (n=12)"]
    assert {row["high"] for row in rows(scores.numbers_table(section)) if row["run"] == "high"} == {"1.000000"}
    assert "questions differ between lengths" in lengths.slope_table(section).note


def test_seeds_are_one_row_but_conditions_and_repeated_runs_are_not(section_of):
    def run(names):
        return scripted_records(["find"], 2, lambda number, step: names)

    section = section_of(
        *(("m", run(names), {"seed": seed}) for seed, names in enumerate([8, 10, 12])),
        ("m", run(20)[:1], {"seed": 7}),
        ("m", run(4), {"seed": 8, "options": {"layout": "paper"}}),
        ("m", run(6), {"seed": 9, "description": "Be brief."}),
    )
    found = [(row["run"], row["find"], row["seed SD"]) for row in main_rows(section)]
    assert found[:3] == [
        ("m (3 seeds)", "50.0 (n=2)", "10.0"),
        ("m", "100.0 (n=1)", "–"),
        ("m (paper layout)", "20.0 (n=2)", "–"),
    ]
    assert re.fullmatch(r"m \(prompt \w{6}\)", found[3][0]) and "the seeds 0, 1 and 2" in methods(section)
    assert scores.seeds_table(section).text_rows == [["m (3 seeds)", "find", "3", "50.0", "10.0", "40.0", "60.0"]]


def test_the_draws_of_a_sample_count_once_with_their_mean(section_of):
    def draw(reply, **fields):
        return make_record("upstream_1hop", 0, reply=reply, turns=1, real_items=[], **fields)

    others = [draw("No idea, sorry"), draw('<answer>["load", "save"]</answer>'), draw('<answer>["load", "x"]</answer>')]
    section = section_of(("m", [draw("", status="error", other_draws=others)], {"repeats": 4}))
    assert main_rows(section) == [{"run": "m (4 draws)", "upstream 1hop": "50.0 (n=1)", "coverage": "75.0"}]
    (lost,) = rows(diagnosis.failure_table(section))
    assert (lost["lost"], lost["format"], lost["invented"]) == ("50.0", "33.3", "16.7")
    assert account.status_table(section).text_rows[0][2:] == ["4", "2", "1", "0", "1", "0", "0"]


def test_the_account_of_agents_tokens_and_incidents(section_of):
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
    section = section_of(("m", records, facts | {"refused_fields": {"temperature": None}, "available": 125}))
    assert diagnosis.agents_table(section).text_rows == [
        ["m", "upstream 1hop", "50.0 (n=3)", "100.0 (n=1)", "25.0 (n=2)", "3.0", "1000", "50"]
    ]
    assert account.incident_table(section).text_rows == [["m", "4", "1", "1", "1", "7", "2"]]
    assert account.token_table(section).text_rows == [["m", "4000", "2400", "60.0", "200", "–"]]
    assert "1 were cut short by the window" in notes(section)
    for said in (
        "the provider's default temperature (top_p 0.9, the server refused temperature)",
        "m was given 4 of 125 samples, and 3 were scored",
        "No prompt was truncated, by the server's own token counts",
    ):
        assert said in methods(section)


def test_a_folder_of_the_first_release_beside_its_rescored_copy(command, tmp_path):
    old = shutil.copytree(OLD_RUN, tmp_path / "old")
    (results,) = old.rglob("results_*.json")
    stored = json.loads(results.read_text())
    stored["config"]["model"] = stored["model_source"] = "vllm"
    results.write_text(json.dumps(stored))
    assert command("longcode", "rescore", old, "--out", tmp_path / "new")[0] == 0
    longcodeu, graphcode = load_sections([old, tmp_path / "new"])
    assert "differ in scorer version (version 1 for m, old;" in notes(longcodeu) and "rescore" in notes(longcodeu)
    assert "was sampled at temperature 1.0" in notes(longcodeu)
    assert "sampling at temperature 1" in methods(longcodeu) and "greedy" not in methods(longcodeu)
    assert rows(diagnosis.failure_table(longcodeu))[0]["found but miscopied"] == "18.6"
    assert diagnosis.agents_table(graphcode).text_rows[0][2:] == ["–", "–", "–", "1.0", "–", "–"]
    assert account.incident_table(graphcode).text_rows[0][2:] == ["0", "–", "0", "–", "–"]


def test_repeated_output_is_a_cause_and_what_was_too_long_stands_beside_it(section_of):
    records = within_window(scripted_records(["find"], 6, lambda number, step: 20), "64k")
    fault = {"reply": "!" * 400, "cut_off": 1, "finish_reason": "length"}
    section = section_of(("m", [replace(r, **fault) if r.length == "64k" else r for r in records]))
    (lost,) = table_rows(section, "failures")
    assert (lost["repeated output"], lost["reply budget"], lost["format"], lost["too long"]) == (
        "25.0",
        "0.0",
        "0.0",
        "6",
    )
    (statuses, _) = table_rows(section, "statuses")
    assert (statuses["cut off"], statuses["repeated output"]) == ("0", "6")


def test_lengths_with_fewer_questions_are_also_shown_on_the_shared_ones(section_of):
    records = scripted_records(["callees"], 18, lambda number, step: 8 if number < 6 else 17)
    section = section_of(("m", [r for r in records if r.length != "128k" or int(r.id[-3:]) < 6]))
    own, shared = table_rows(section, "effective_length")
    assert (own["effective length"], own["8k"][:4], own["128k"][:4]) == ("128k", "70.0", "40.0")
    assert shared["8k"] == shared["128k"] == "40.0 (n=6)" and "Not every question" in notes(section)
    assert [step.mean for step in curve(section, section.runs[0], "callees")] == pytest.approx([0.4] * 5)


def test_the_methods_say_shared_settings_once_and_describe_only_the_tests_that_were_made(section_of):
    def run(name, count, **facts):
        return name, scripted_records(["callers"], count, lambda n, step: 9 + (n * len(name) + step) % 3), facts

    text = methods(section_of(run("a", 12, window=32768), run("bb", 12), run("cc", 12)))
    assert "a, bb and cc ran with the vllm backend, greedy decoding, seed 0, a reply budget of 1024 tokens" in text
    assert "a had a window of 32768 tokens." in text and text.count("greedy") == text.count("was given") == 1
    assert all(word in text for word in ("paired t-tests", "Holm", "slope", "effective length", "jackknife"))
    text = methods(section_of(run("a", 1)))
    assert not any(word in text for word in ("test", "Holm", "slope", "effective", "Intervals", "compared", "left out"))
    text = methods(section_of(run("a", 1, backend="imported")))
    assert "imported" in text and not any(word in text for word in ("greedy", "seed", "budget", "template"))
