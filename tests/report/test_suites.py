"""The tables of CodeReach, of checkpoints, of the ways of giving the code, and of results without replies."""

from dataclasses import replace

import pytest

from lm_eval_longcode.report.checkpoints import read_checkpoint
from lm_eval_longcode.report.contents import contents_of
from lm_eval_longcode.report.loading import load_sections
from tests.support.runs import probe_records, read_table, scripted_records, table_rows, within_window, write_model_run


def gains(top, reach):
    def gain(kind, group, distance):
        return (top + group % 3 * top / 10) * (distance <= reach) if kind == "signature" else group % 3 - 1.5

    return probe_records(gain)


@pytest.mark.slow
def test_codereach_is_reported_in_bits(command, tmp_path):
    past = [replace(record, past_trained_window=record.length == "16k") for record in gains(4, 4096)]
    small = write_model_run(tmp_path / "small", "small", past, trained_window=8192)
    large = write_model_run(tmp_path / "large", "large", gains(8, 8192))
    out = tmp_path / "report"
    code, printed = command("longcode", "report", small, large, "--out", out)
    assert code == 0 and "The lead of large over small is significant" in printed and " bits on the 120" in printed
    reach = {(row["run"], row["task"]): row["reach"] for row in read_table(out, "codereach-reach")}
    assert (reach["small", "signature"], reach["large", "signature"]) == ("4k", "8k")
    assert reach["large", "call"] == "– (its gain at 2k is not clearly above 0)"
    by_distance = read_table(out, "codereach-by_distance")[0]
    assert by_distance["2k"].startswith("4.") and by_distance["8k"].startswith("0.00")
    assert read_table(out, "codereach-main")[0]["call"].startswith("'-0.50 ± ")
    methods = (out / "methods.txt").read_text()
    assert "small used a model trained for a window of 8192 tokens, and was scored beyond that in 30 samples" in methods
    assert "reach is" in methods and not any(word in methods for word in ("greedy", "budget", "seed", "parsed"))
    assert not list(out.glob("tables/*failures*"))


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("EleutherAI/pythia-160m step143000", ("EleutherAI/pythia-160m", 143000)),
        ("allenai/OLMo-2 stage1-step10000-tokens42B", ("allenai/OLMo-2 stage1", 10000)),
        ("/out/lr1/checkpoint-500/", ("/out/lr1", 500)),
        ("/checkpoints/run3/global_step_120/hf", ("/checkpoints/run3/hf", 120)),
        ("TinyLlama-intermediate-step-480k-1T", ("TinyLlama-intermediate", 480_000)),
        ("/from_step100/iter_0002000", ("/from_step100", 2000)),
        ("stepfun-ai/Step-3.5-Flash", None),
        ("org/jupiter7 main", None),
    ],
)
def test_the_step_in_a_name(name, found):
    assert read_checkpoint(name) == found


def test_checkpoints_by_revision_by_path_and_by_option(command, tmp_path):
    def write(folder, model, top, **facts):
        return write_model_run(tmp_path / folder, model, gains(top, 4096), **facts)

    runs = [write(f"r{step}", "org/m", step / 500, revision=f"step{step}") for step in (2000, 500)]
    runs += [write(f"p{step}", f"/out/checkpoint-{step}", 3) for step in (10, 9)]
    runs += [write(name, name, 2) for name in ("early", "late", "other")]
    (section,) = load_sections(runs, steps={str(runs[4]): 1, "late": 7})
    assert [(row["model"], row["step"]) for row in table_rows(section, "checkpoints")] == [
        *(("checkpoints", "1"), ("checkpoints", "7")),
        *(("/out", "9"), ("/out", "10")),
        *(("org/m", "500"), ("org/m", "2000")),
    ]
    assert [run.label for run in section.runs[:2]] == ["org/m, step 2000", "org/m, step 500"]
    assert "org/m at step2000 gains" in contents_of(section).sentences[0]
    code, printed = command("longcode", "report", runs[0], "--step", "typo=3k", "--out", tmp_path / "report")
    assert code == 1 and "--step names 'typo'" in printed


def test_the_ways_of_giving_the_code_are_compared_on_the_same_questions(section_of):
    def way(context, right, prompt, cached=0, **fields):
        usage = {"prompt_tokens": prompt, "cached_tokens": cached, "completion_tokens": 100}
        records = scripted_records(["callers"], 12, lambda n, step: right + 6 * (n == 0), usage=usage, **fields)
        return (
            "m",
            records,
            {"options": {"context": context}, "prompt_version": "2" if context in ("full", "none") else "4"},
        )

    full, tools = way("full", 12, 20_000, 15_000), way("tools", 14, 9000, turns=5, tool_calls=4)
    tools[1][:5] = [replace(record, status="error") for record in tools[1][:5]]  # the easy question
    section = section_of(
        tools,
        ("m", within_window(full[1], "32k"), full[2]),
        way("retrieved", 8, 8000, evidence_recall=0.5),
        way("evidence", 14, 500),
        way("none", 0, 200),
        ("other", *full[1:]),
    )
    found = [(row["F1"][:4], row["tokens paid for"], row["difference"]) for row in table_rows(section, "ways")]
    assert found == [
        ("60.0", "5100", "–"),
        ("40.0", "8100", "-20.0"),
        ("70.0", "9100", "+10.0"),
        ("70.0", "600", "+10.0"),
        ("0.0 ", "300", "-60.0"),
    ]
    by_length = {(row["run"], row["length"]): row for row in table_rows(section, "ways_by_length")}
    assert ("m", "64k") not in by_length and by_length["m (tools)", "128k"]["turns"] == "5.0"
    assert by_length["m (8192 tokens retrieved by bm25)", "128k"]["evidence recall"] == "50.0"
    assert {row["F1"][-6:] for row in by_length.values()} == {"(n=11)"}
    ranked = [row["run"] for name in ("ranking", "ranking_apart") for row in table_rows(section, name)]
    assert "m (tools)" in ranked and not any("evidence" in run or "no context" in run for run in ranked)


def test_a_shared_file_gives_the_run_s_headline_and_is_compared_pair_by_pair(command, tmp_path):
    mine = write_model_run(tmp_path / "mine", "mine", scripted_records(["callers"], 12, lambda number, step: 12))
    records = scripted_records(["callers"], 12, lambda number, step: 10)
    for record in records:
        if record.length in ("64k", "128k"):
            record.cut_off, record.finish_reason = 1, "length"
            record.reply = record.reply if record.length == "128k" else "!" * 400
    theirs = write_model_run(tmp_path / "theirs", "theirs", records)
    assert command("longcode", "share", theirs, "--out", tmp_path / "theirs.json")[0] == 0
    (whole,), (shared,) = load_sections([mine, theirs]), load_sections([mine, tmp_path / "theirs.json"])
    first, second = contents_of(whole), contents_of(shared)
    assert (first.sentences, first.notes, first.lead) == (second.sentences, second.notes, second.lead)
    assert "are repeated output" in second.sentences[1] and "+20.0 points" in second.lead
    lost = table_rows(shared, "failures")[1]
    assert (lost["unclassified"], lost["repeated output"], lost["reply budget"]) == ("30.0", "20.0", "10.0")


def test_a_quick_run_is_named_and_compared_on_the_shared_samples(section_of):
    full = scripted_records(["callers"], 24, lambda number, step: 10 if number < 8 else 20)
    quick = scripted_records(["callers"], 8, lambda number, step: 12)
    part = contents_of(section_of(("a", full), ("b", quick, {"options": {"subset": "quick"}})))
    assert part.lead.startswith("The lead of b (quick) over a is significant: +10.0 points on the 40 samples")
    assert "the quick subset" in part.sentences[1] and "the quick subset" in part.methods
