"""`longcode prompts`."""

import json
import re

import pytest

from lm_eval_longcode.batch import formats
from lm_eval_longcode.batch.prompts import pending_samples, tasks_of
from lm_eval_longcode.errors import LongcodeError
from tests.batch.conftest import LADDER, STORED
from tests.batch.support import read_lines, text_of
from tests.support.model_server import ModelServer

LONGCODEU = ["--dataset", STORED / "format_1/recipe", "--tasks", "longcodeu"]


@pytest.mark.parametrize(
    ("form", "key", "backend", "model", "options"),
    [
        ("openai-batch", "body", "openai-chat-completions", "gpt-5.6", {"prompt_cache": "on"}),
        ("openai-batch", "body", "local-chat-completions", "org/model-135M", {}),
        ("anthropic-batch", "params", "anthropic-chat", "claude-x", {"prompt_cache_ttl": "1h"}),
    ],
)
def test_a_batch_holds_what_a_live_run_sends(prompts, lm_eval, monkeypatch, form, key, backend, model, options):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "of-the-test")
    metadata = ["--metadata", json.dumps({"dataset": LADDER} | options)]
    decoding = {"max_gen_toks": 77, "temperature": 0.5, "top_p": 0.9}
    decoding |= {"reasoning_effort": "none"} if model == "gpt-5.6" else {}
    settings = ["--system_instruction", "Be brief.", "--gen_kwargs", json.dumps(decoding)]
    with ModelServer(lambda payload: "none") as server:
        lm_eval("--tasks", "codeladder", *server.args("stream=False", backend, model), *metadata, *settings)
    bodies = [line[key] for line in prompts("--format", form, "--model", model, *metadata, *settings)]
    assert len(bodies) == 4 and sorted(bodies, key=text_of) == sorted(server.payloads, key=text_of)
    assert all(("cache" in json.dumps(body["messages"][-1])[-2500:]) == bool(options) for body in bodies)


def check_against(value, annotation):
    """Validate a value against a type of a provider's package, and refuse any key that the type lacks."""
    from pydantic import TypeAdapter

    def spelt_out(checked):  # Pydantic checks an `Iterable` only as it is read, and drops unknown keys.
        if isinstance(checked, dict):
            return {key: spelt_out(item) for key, item in checked.items()}
        return list(map(spelt_out, checked)) if hasattr(checked, "__next__") else checked

    adapter = TypeAdapter(annotation)
    assert spelt_out(adapter.validate_python(value)) == value


@pytest.mark.slow
def test_the_lines_are_valid_by_the_providers_own_types(prompts):
    from anthropic.types.messages import MessageBatchIndividualResponse
    from anthropic.types.messages.batch_create_params import Request
    from openai.types.chat import ChatCompletion
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    from tests.batch.support import anthropic_result, openai_result

    system = ["--system_instruction", "Be brief."]
    for model in ("gpt-5.6", "gpt-4.1"):
        for line in prompts("--format", "openai-batch", "--model", model, *system):
            check_against(line["body"], CompletionCreateParamsNonStreaming)
            assert (line["method"], line["url"]) == ("POST", "/v1/chat/completions")
    for lifetime in ("5m", "1h"):
        metadata = ["--metadata", json.dumps({"prompt_cache_ttl": lifetime})]
        for line in prompts("--format", "anthropic-batch", "--model", "claude-x", *system, *metadata):
            check_against(line, Request)
    with pytest.raises(AssertionError):
        check_against(line | {"params": line["params"] | {"seed": 1}}, Request)
    ChatCompletion.model_validate(openai_result("a", "b")["response"]["body"])
    MessageBatchIndividualResponse.model_validate(anthropic_result("a", "b", 100))


def test_every_built_in_sample_has_an_id_of_its_own_that_a_batch_takes():
    ways = [("codeladder,longcodeu", "full"), ("codeladder,longcodeu,graphcode", "none")]
    samples = [each for tasks, way in ways for each in pending_samples(tasks, None, {"lengths": "all", "context": way})]
    samples += pending_samples("codeladder", None, {"dataset": LADDER})
    assert len({pending.id for pending in samples}) == len(samples) > 14_000
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", pending.id) for pending in samples)
    assert all([task.name for task in tasks_of([pending.id])] == [pending.task] for pending in samples[::100])


@pytest.mark.parametrize(
    ("options", "ending"),
    [({}, "33d55b"), ({"context": "none"}, "7c8145"), ({"layout": "paper"}, "4092a3")],
)
def test_ids_stay_as_earlier_releases_wrote_them(options, ending):
    (pending,) = pending_samples("codeladder_find", 1, {"dataset": LADDER} | options)
    assert pending.id == f"{pending.job.entry.id}--{ending}"


@pytest.mark.parametrize(
    ("model", "settings", "temperature"),
    [("gpt-4.1", [], 0), ("gpt-5.5", [], None), ("gpt-5.6", ["--gen_kwargs", '{"reasoning_effort": "none"}'], 0)],
)
def test_a_model_that_reasons_gets_no_temperature(prompts, model, settings, temperature):
    lines = prompts("--format", "openai-batch", "--model", model, *settings)
    assert {line["body"].get("temperature") for line in lines} == {temperature}


def test_of_two_commands_that_write_into_one_folder_at_once_the_later_is_refused(tmp_path):
    def line_of_the_slower(pending, is_shared):
        formats.write_prompts(tmp_path, [[pending]], lambda *_: {"by": "faster"}, limit)
        return {"by": "slower"}

    limit = formats.Size(requests=10, bytes=1000, tokens=100_000)
    with pytest.raises(LongcodeError, match="--out"):
        formats.write_prompts(
            tmp_path, [pending_samples("codeladder_find", 1, {"dataset": LADDER})], line_of_the_slower, limit
        )
    assert read_lines(tmp_path) == [{"by": "faster"}] and len(list(tmp_path.iterdir())) == 1


def test_files_stay_within_the_limits_and_split_a_context_only_if_it_is_too_large(command, tmp_path, monkeypatch):
    def files(name, *arguments, **limits):
        monkeypatch.setitem(formats.FORMATS, "jsonl", (formats.Size({**limit, **limits}), line_maker))
        assert command("longcode", "prompts", *LONGCODEU, "--out", tmp_path / name, *arguments)[0] == 0
        assert read_lines(tmp_path / name) == read_lines(tmp_path / "whole")
        return [path.read_bytes().splitlines(keepends=True) for path in sorted((tmp_path / name).iterdir())]

    limit, line_maker = formats.FORMATS["jsonl"]
    (whole,) = files("whole")
    assert list(json.loads(whole[0])) == ["id", "task", "messages", "max_tokens"]
    assert list(map(len, files("bytes", bytes=sum(map(len, whole)) - 1))) == [7, 1]
    assert list(map(len, files("requests", requests=5))) == [5, 3]
    assert list(map(len, files("tokens", "--file-tokens", "5k"))) == [2, 2, 2, 2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--tasks", "graphcode"], "graphcode_upstream_1hop uses tools"),
        ([*LONGCODEU, "--format", "openai-batch"], "--model"),
        ([*LONGCODEU, "--format", "openai-batch", "--model", "gpt-5.5-pro"], "Responses"),
        ([*LONGCODEU, "--format", "openai-batch", "--model", "gpt-5.5", "--gen_kwargs", "top_p=0.9"], "`top_p`"),
        ([*LONGCODEU, "--format", "openai-batch", "--model", "o3", "--gen_kwargs", "temperature=0"], "`temperature`"),
        ([*LONGCODEU, "--gen_kwargs", "temperature=1"], "no place for `temperature`"),
        ([*LONGCODEU, "--gen_kwargs", "{temperature"], "--gen_kwargs takes"),
        ([*LONGCODEU, "--gen_kwargs", "max_gen_toks=5", "--max-gen-toks", 6], "two reply budgets"),
        ([*LONGCODEU, "--file-tokens", "2400"], "larger than a file may be"),
        ([*LONGCODEU, "--metadata", '{"price": 3, "max_cost": 9}'], "max_cost"),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_no_file(command, tmp_path, arguments, cause):
    code, printed = command("longcode", "prompts", *arguments, "--out", tmp_path)
    assert code == 1 and cause in printed and not list(tmp_path.iterdir())


def test_earlier_files_are_neither_replaced_nor_mixed_in(command, tmp_path):
    (tmp_path / "prompts-007.jsonl").write_text("earlier")
    code, printed = command("longcode", "prompts", *LONGCODEU, "--out", tmp_path)
    assert code == 1 and "another --out" in printed and [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
