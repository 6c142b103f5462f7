"""CodeReach, checkpoints, the ways of giving the code, and which runs are joined."""

from dataclasses import replace

import pytest

from lm_eval_longcode.report.estimates import analyse
from lm_eval_longcode.report.frame import Key
from lm_eval_longcode.report.labels import read_checkpoint
from lm_eval_longcode.report.methods import methods
from lm_eval_longcode.report.overview import overview_of
from lm_eval_longcode.report.runs import load_sections
from tests.report.reading import groups, rows
from tests.support.runs import probe_records, scripted_records, within_window, write_model_run


def gains(top, reach):
    def gain(kind, group, distance):
        return (top + group % 3 * top / 10) * (distance <= reach) if kind == "signature" else group % 3 - 1.5

    return probe_records(gain)


def test_codereach_is_reported_in_bits(analysed):
    analysis = analysed(("small", gains(4, 4096), {"trained_window": 8192}), ("large", gains(8, 8192)))
    overview, numbers = overview_of(analysis), analysis.numbers
    assert (overview.verdict.run.label, overview.verdict.outcome) == (
        "large",
        "ahead",
    ) and " bits" in overview.verdict.text
    assert {"Gain", "Reach"} <= overview.terms.keys()
    reach = {key[:2]: found.mean for key, found in numbers["effective_length"].items() if key.metric == "tokens"}
    assert (reach["small", "signature"], reach["large", "signature"]) == (4096, 8192) and ("large", "call") not in reach
    near, far = (numbers["by_distance"][Key("small", "signature", at=distance)].mean for distance in ("2k", "8k"))
    assert 4 < near < 5 and far == 0
    assert rows(analysis, "main")[0]["call"].startswith("-0.50 ± ") and not rows(analysis, "failures")
    assert "8192" in methods(analysis) and not any(word in methods(analysis) for word in ("greedy", "budget", "seed"))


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
    assert [(row["model"], row["step"]) for row in rows(analyse(section), "checkpoints")] == [
        *(("checkpoints", "1"), ("checkpoints", "7")),
        *(("/out", "9"), ("/out", "10")),
        *(("org/m", "500"), ("org/m", "2000")),
    ]
    assert [run.label for run in section.runs[:2]] == ["org/m, step 2000", "org/m, step 500"]
    assert section.runs[0].name == "org/m at step2000"
    code, printed = command("longcode", "report", runs[0], "--step", "typo=3k", "--out", tmp_path / "report")
    assert code == 1 and "--step names 'typo'" in printed


def test_the_ways_of_giving_the_code_are_compared_on_the_same_questions(analysed):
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
    analysis = analysed(
        tools,
        ("m", within_window(full[1], "32k"), full[2]),
        way("retrieved", 8, 8000, evidence_recall=0.5),
        way("evidence", 14, 500),
        way("none", 0, 200),
        ("other", *full[1:]),
    )
    found = [(row["F1"][:4], row["tokens paid for"], row["difference"]) for row in rows(analysis, "ways")]
    assert found == [
        ("60.0", "5100", "–"),
        ("40.0", "8100", "-20.0"),
        ("70.0", "9100", "+10.0"),
        ("70.0", "600", "+10.0"),
        ("0.0 ", "300", "-60.0"),
    ]
    assert [row["verdict"] for row in rows(analysis, "ways")][2:] == ["better", "a ceiling", "a floor"]
    by_length = analysis.numbers["ways_by_length"]
    assert Key("m", at="64k") not in by_length and by_length[Key("m (tools)", "all", "turns", "128k")].mean == 5
    assert by_length[Key("m (8192 tokens retrieved by bm25)", "all", "evidence_recall", "128k")].mean == 0.5
    assert {found.n for key, found in by_length.items() if key.metric == "score"} == {11}
    assert "m (tools)" in groups(analysis)["ranked"]


@pytest.mark.parametrize(
    ("other", "count"),
    [
        ({}, 1),
        ({"max_gen_toks": 64}, 2),
        ({"model_fingerprint": "b"}, 2),
        ({"sent": {"temperature": 0.0, "top_k": 5}}, 2),
    ],
)
def test_parts_and_seeds_are_joined_only_if_their_whole_identity_agrees(tmp_path, other, count):
    records = scripted_records(["find"], 2, lambda number, step: 10)
    write_model_run(tmp_path / "parts", "m", [record for record in records if record.length == "8k"])
    write_model_run(tmp_path / "parts", "m", [record for record in records if record.length != "8k"], **other)
    write_model_run(tmp_path / "seeds", "m", records, seed=1)
    write_model_run(tmp_path / "seeds", "m", records, seed=2, **other)
    for folder in ("parts", "seeds"):
        (section,) = load_sections([tmp_path / folder])
        assert len({run.label for run in section.runs}) == len(section.runs) == count


def test_a_quick_run_is_named_and_compared_on_the_shared_samples(analysed):
    full = scripted_records(["callers"], 24, lambda number, step: 10 if number < 8 else 20)
    quick = scripted_records(["callers"], 8, lambda number, step: 12)
    analysis = analysed(("a", full), ("b", quick, {"options": {"subset": "quick"}}))
    assert groups(analysis) == {"ranked": ["b (quick)", "a"]} and len(analysis.rankings[0].samples) == 40
