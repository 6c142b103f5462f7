"""`longcode score`."""

import json
import random
import shlex

import pytest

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
    ],
)
def test_a_fault_is_blamed_as_in_a_live_run(prompts, score, result, status):
    ids = [line["id"] for line in prompts()]
    key = "id" if "reply" in result else "custom_id"
    run = score([result | {key: given_id} for given_id in ids])
    assert {doc["status"] for doc in run.docs.values()} == {status}
    assert run.value("codeladder", "coverage") == (status == "unparsed")


def test_missing_and_failed_lines_lower_coverage_and_go_into_a_new_batch(prompts, score, answer):
    lines = prompts()
    first = [
        *(result_of(line, answer) for line in lines[:2]),
        {"custom_id": lines[2]["id"], "result": {"type": "expired"}},
    ]
    partial = score(first, arguments=["--tasks", "codeladder"])
    assert partial.value("codeladder", "coverage") == 0.5
    assert "1 of 4 samples have no line" in partial.printed and "1 of 4 samples failed" in partial.printed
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


def test_a_file_as_people_save_it(prompts, score, answer, command, tmp_path):
    lines = prompts()
    results = [result_of(line, answer) for line in lines]
    text = "\r\n\r\n".join(map(json.dumps, results))

    def scored(name, data):
        (tmp_path / name).write_bytes(data)
        return command("longcode", "score", tmp_path / name, "--dataset", LADDER, "--out", tmp_path / f"{name}.run")

    assert scored("windows", text.encode("utf-8-sig"))[0] == 0
    assert Run(tmp_path / "windows.run").outcomes() == score(results).outcomes()
    faults = {
        "UTF-8": text.encode("utf-16"),
        "line 7, is not JSON": text[:-5].encode(),
        "line 1, is not JSON": b"[" * 100_000,
        "line 1, is no reply": json.dumps(lines[0]).encode(),
        "is no reply": json.dumps(results).encode(),
        "There is no reply": b"\n",
        "has over": b" " * 33_000_000,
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
