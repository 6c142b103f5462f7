"""`longcode score`."""

import json
import math
import random
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_longcode import score_reply
from lm_eval_longcode.batch.replies import read_replies
from lm_eval_longcode.results.diagnosis import Finding
from lm_eval_longcode.results.folders import read_runs
from tests.batch.conftest import LADDER
from tests.batch.support import openai_result, read_lines, result_of, scripted_model, write_lines
from tests.support.model_server import ModelServer
from tests.support.runs import Run

FORMATS = ("jsonl", "openai-batch", "anthropic-batch")


def check_equal_scores(command, lm_eval, folder, tasks, options):
    answer, metadata = scripted_model(tasks, **options), ["--metadata", json.dumps(options)]
    with ModelServer(answer) as server:
        live = lm_eval("--tasks", tasks, *server.args(), *metadata)
    assert len({doc["scores"]["score"] for doc in live.docs.values()}) > 1
    for form in FORMATS:
        out = folder / form
        printed = command(
            "longcode", "prompts", "--tasks", tasks, *metadata, "--format", form, "--model", "m", "--out", out
        )
        results = [result_of(line, answer) for line in read_lines(out)]
        random.Random(0).shuffle(results)
        files = [write_lines(folder / f"{form}-{half}.jsonl", results[half::2]) for half in (0, 1)]
        advised = shlex.split(printed[1].partition("--out RUN")[2].partition("\n")[0])
        assert command("longcode", "score", *files, "--out", out / "run", *advised)[0] == 0
        imported = Run(out / "run")
        assert imported.outcomes() == live.outcomes()
        for name, row in imported.results.items():
            numbers = {key: value for key, value in row.items() if isinstance(value, float)}
            assert numbers == pytest.approx({key: live.results[name][key] for key in numbers}, nan_ok=True)
        assert imported.results.keys() == live.results.keys()


def test_each_format_gives_the_scores_of_a_live_run(command, lm_eval, tmp_path):
    check_equal_scores(command, lm_eval, tmp_path, "codeladder", {"dataset": LADDER})


@pytest.mark.slow
@pytest.mark.network
def test_each_format_gives_the_scores_of_a_live_run_of_the_releases(command, lm_eval, tmp_path):
    check_equal_scores(command, lm_eval, tmp_path, "codeladder,longcodeu_dra_t2", {"subset": "quick", "lengths": "8k"})


def test_retrieved_prompts_keep_their_evidence_recall(prompts, score):
    options = ["--metadata", '{"context": "retrieved", "retrieved_tokens": 1000}']
    lines = prompts(*options)
    run = score([{"id": line["id"], "reply": ""} for line in lines], arguments=options)
    assert all(len(line["messages"][0]["content"]) < 6000 for line in lines)
    assert all(0 <= doc["evidence_recall"] <= 1 for doc in run.docs.values()) and len(run.docs) == 4


def test_the_results_claim_no_setting(prompts, score, answer):
    run = score([result_of(line, answer) for line in prompts("--format", "anthropic-batch", "--model", "claude-x")])
    facts = run.facts("codeladder_find")
    assert (run.json["model_source"], run.json["model_name"], facts["served_models"]) == ("imported", "m-1", ["m-1"])
    assert not {"temperature", "sent", "seed", "sampled", "chat_template_applied"} & facts.keys()
    assert {doc["truncation_check"] for doc in run.docs.values()} == {"usage"}


def openai_error(message, status=400):
    return {"response": {"status_code": status, "body": {"error": {"message": message}}}, "error": None}


def anthropic_error(kind, message):
    return {"result": {"type": "errored", "error": {"type": "error", "error": {"type": kind, "message": message}}}}


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ({"response": None, "error": {"code": "batch_expired", "message": "The window expired."}}, "error"),
        (openai_error("The server had an error.", 500), "error"),
        (openai_error("Unsupported value: 'temperature' does not support 0."), "error"),
        (openai_error("This model's maximum context length is 4096 tokens."), "too_long"),
        (
            openai_error("Could not finish the message because max_tokens or model output limit was reached."),
            "unparsed",
        ),
        (openai_result("", "", finish="content_filter"), "error"),
        (openai_result("", "<answer></answer>", tokens=2048), "too_long"),
        ({"result": {"type": "expired"}}, "error"),
        ({"result": {"type": "canceled"}}, "error"),
        (anthropic_error("overloaded_error", "Overloaded"), "error"),
        (anthropic_error("invalid_request_error", "prompt is too long: 6300 tokens > 4096 maximum"), "too_long"),
        ({"reply": None}, "error"),
        ({"reply": "", "error": "timed out"}, "error"),
        ({"reply": ""}, "unparsed"),
        ({"reply": None, "finish_reason": "stop"}, "error"),
        ({"reply": None, "finish_reason": "MAX_TOKENS"}, "unparsed"),
        ({"reply": None, "finish_reason": "length", "error": "No content."}, "unparsed"),
        ({"reply": None, "usage": {"completion_tokens": 2048.0}}, "unparsed"),
        (openai_result("", None, finish="length"), "unparsed"),
        ({"reply": "<answer>[]</answer>", "finish_reason": "success"}, "ok"),
    ],
)
def test_a_fault_is_blamed_as_in_a_live_run(prompts, score, result, status):
    ids = [line["id"] for line in prompts()]
    key = "id" if "reply" in result else "custom_id"
    run = score([result | {key: given_id} for given_id in ids], arguments=["--max-gen-toks", 2048])
    assert {doc["status"] for doc in run.docs.values()} == {status}
    assert run.value("codeladder", "coverage") == (status in ("ok", "unparsed"))


def test_reasoning_that_our_default_budget_cut_off_stops_the_import(prompts, score, answer):
    first, *others = prompts()
    lines = [
        {"id": first["id"], "reply": None, "finish_reason": "length"},
        *(result_of(line, answer) for line in others),
    ]
    assert str(Finding("reasoning_cut_off", 1, 1)) in score(lines)
    run = score(lines, arguments=["--metadata", '{"sanity_checks": "warn"}'])
    assert run.value("codeladder", "coverage") == 1 and run.docs[first["id"].partition("--")[0]]["scores"]["score"] == 0


@pytest.mark.parametrize("ending", ["length", "MAX_TOKENS", "incomplete", "stop", None])
def test_a_null_reply_that_used_up_its_budget_scores_0_however_it_ended(prompts, score, ending):
    first = prompts()[0]
    line = {"id": first["id"], "reply": None, "finish_reason": ending, "usage": {"output_tokens": 50.0}}
    run = score([line], arguments=["--max-gen-toks", 50])
    assert run.docs[first["id"].partition("--")[0]]["scores"]["score"] == 0


def test_a_draft_whose_opening_the_template_hid_is_not_scored_as_an_answer(prompts, score, answer):
    draft, *others = sorted(prompts(), key=lambda line: -score_reply(line["id"], answer(line), dataset=LADDER)["score"])
    cut_off = {"id": draft["id"], "reply": answer(draft), "finish_reason": "length"}
    lines = [cut_off, *({"id": line["id"], "reply": f"Hm.\n</think>\n\n{answer(line)}"} for line in others)]
    own_id, budget = draft["id"].partition("--")[0], ["--max-gen-toks", 50]
    assert "--opens-reasoning" in score(lines, arguments=budget)
    assert score([cut_off], arguments=budget).docs[own_id]["scores"]["score"] > 0
    for some in (lines, [cut_off]):
        assert score(some, arguments=[*budget, "--opens-reasoning"]).docs[own_id]["scores"]["score"] == 0


def test_the_printed_command_records_what_tells_one_run_from_another(command, answer, tmp_path):
    settings = ["--model", "org/m 1", "--gen_kwargs", "max_gen_toks=77,top_p=0.9,api_key=abc", "--dataset", LADDER]
    printed = command("longcode", "prompts", "--format", "openai-batch", *settings, "--out", tmp_path / "prompts")[1]
    replies = write_lines(tmp_path / "a.jsonl", [result_of(line, answer) for line in read_lines(tmp_path / "prompts")])
    advised = shlex.split(printed.partition("--out RUN")[2].partition("\n")[0])
    assert command("longcode", "score", replies, "--out", tmp_path / "run", *advised)[0] == 0
    run = Run(tmp_path / "run")
    facts = run.facts("codeladder_find")
    assert (run.json["model_name"], facts["max_gen_toks"], facts["sent"]) == (
        "org/m 1",
        77,
        {"top_p": 0.9, "api_key": "***"},
    )


@pytest.mark.parametrize(
    ("first", "second", "is_one_run"),
    [
        (["--model", "a"], ["--model", "a"], True),
        (["--model", "a"], ["--model", "b"], False),
        (["--model", "a"], ["--model", "a", "--max-gen-toks", 77], False),
        ([], [], False),
    ],
)
def test_imports_into_one_folder_are_one_run_only_if_they_agree(prompts, command, tmp_path, first, second, is_one_run):
    for line, flags in zip(prompts(), (first, second), strict=False):
        file = write_lines(tmp_path / "replies.jsonl", [{"id": line["id"], "reply": "x"}])
        assert command("longcode", "score", file, "--dataset", LADDER, "--out", tmp_path / "run", *flags)[0] == 0
    identities = [run.settings(task).identity for run in read_runs(tmp_path / "run") for task in run.records]
    assert len(identities) == 2 and (identities[0] == identities[1]) == is_one_run


def test_the_replies_of_two_models_are_not_scored_as_one(prompts, score):
    lines = [{"id": line["id"], "reply": "x", "model": name} for line, name in zip(prompts(), "aabb", strict=True)]
    assert "sanity_checks=warn" in score(lines)


def test_missing_and_failed_lines_lower_coverage_and_go_into_a_new_batch(prompts, score, answer):
    lines = prompts()
    first = [
        *(result_of(line, answer) for line in lines[:2]),
        {"custom_id": lines[2]["id"], "result": {"type": "expired"}},
    ]
    partial = score(first, arguments=["--tasks", "codeladder"])
    assert partial.value("codeladder", "coverage") == 0.5
    assert "--missing-from" in partial.printed
    again = prompts("--missing-from", partial.folder)
    assert again == lines[2:]
    whole = score([result_of(line, answer) for line in again], first)
    assert whole.outcomes() == score([result_of(line, answer) for line in lines]).outcomes()
    assert whole.value("codeladder", "coverage") == 1 and prompts("--missing-from", whole.folder) == []


def test_a_duplicate_or_unknown_id_is_named(prompts, score, answer):
    results = [result_of(line, answer) for line in prompts()]
    assert f"{results[1]['id']!r} is a duplicate" in score(results, results[1:2])
    for unknown in ("find-8k-999", "request-1", "official_find-1", ""):
        assert f"{unknown!r} is unknown" in score([*results, {"id": unknown, "reply": "x"}])


def test_replies_are_never_scored_against_another_dataset_or_way_of_asking(prompts, score):
    blind = ["--metadata", '{"context": "none"}']
    results = [{"id": line["id"], "reply": "x"} for line in prompts(*blind)]
    assert score(results, arguments=blind).value("codeladder", "coverage") == 1
    assert "is unknown" in score(results)
    assert "is unknown" in score(results, arguments=[*blind, "--dataset", "ladder1"])


def test_an_id_without_its_hash_is_taken_only_with_its_dataset(prompts, score, answer, command, tmp_path):
    results = [result_of(line, answer) for line in prompts()]
    bare = [line | {"id": line["id"].partition("--")[0]} for line in results]
    assert score(bare).outcomes() == score(results).outcomes()
    code, printed = command("longcode", "score", write_lines(tmp_path / "bare.jsonl", bare), "--out", tmp_path / "run")
    assert code == 1 and "is unknown" in printed


def test_a_file_as_people_save_it(prompts, score, answer, command, tmp_path):
    lines = prompts()
    results = [result_of(line, answer) for line in lines]
    text = "\r\n\r\n".join(map(json.dumps, results))

    def scored(name, data):
        (tmp_path / name).write_bytes(data)
        return command("longcode", "score", tmp_path / name, "--dataset", LADDER, "--out", tmp_path / f"{name}.run")

    forms = {
        "windows": text.encode("utf-8-sig"),
        "joined": b"".join(json.dumps(line).encode("utf-8-sig") for line in results),
        "array": json.dumps(results, indent=1).encode(),
        "pandas": "\n".join(
            json.dumps(line | dict.fromkeys(["error", "usage"], math.nan)) for line in results
        ).encode(),
    }
    clean = score(results).outcomes()
    for name, data in forms.items():
        assert scored(name, data)[0] == 0 and Run(tmp_path / f"{name}.run").outcomes() == clean
    faults = {
        "UTF-8": text.encode("utf-16"),
        "line 7, is not JSON": text[:-5].encode(),
        "line 1, is not JSON": b"[" * 100_000,
        "line 1, is no reply": json.dumps(lines[0]).encode(),
        "item 5, is no reply": json.dumps([*results, 7]).encode(),
        "There is no reply": b"\n",
    }
    for number, (cause, data) in enumerate(faults.items()):
        code, printed = scored(str(number), data)
        assert code == 1 and cause in printed


@pytest.mark.slow
def test_the_methods_say_that_the_replies_were_imported(prompts, score, answer, command, tmp_path):
    run = score([result_of(line, answer) for line in prompts()])
    assert command("longcode", "report", run.folder, "--out", tmp_path / "report")[0] == 0
    methods = next((tmp_path / "report").rglob("methods.*")).read_text().lower()
    assert "made elsewhere and imported" in methods
    assert not [word for word in ("greedy", "temperature 0", "seed 1234", "not truncated") if word in methods]


REPLIES = st.lists(
    st.fixed_dictionaries({"id": st.text(max_size=9), "reply": st.text(max_size=30)}), min_size=1, max_size=4
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(REPLIES, st.sampled_from(["\n", "\r\n", "\n\n", "\ufeff", ""]), st.booleans())
def test_any_reply_is_read_as_it_was_written(tmp_path_factory, lines, separator, is_ascii):
    file = tmp_path_factory.getbasetemp() / "any.jsonl"
    file.write_bytes(separator.join(json.dumps(line, ensure_ascii=is_ascii) for line in lines).encode())
    assert [line.body for line in read_replies([file])] == lines
