"""The tasks through the real command, on each stock backend, and the harness's flags."""

import json
import sys
from types import SimpleNamespace

import pytest

from lm_eval_longcode.core.tokens import load_tokenizer
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.errors import LongcodeError
from tests.support.http import Response
from tests.support.kinds import LONGCODEU_KINDS
from tests.support.model_server import SMALL_MODEL, ModelServer, chat, first_prompt, oracle, samples_of

pytestmark = pytest.mark.network
SHORT = ["--metadata", '{"lengths": "8K"}']


@pytest.mark.parametrize("backend", ["local-chat-completions", "openai-chat-completions"])
def test_perfect_replies_score_one_on_every_task(lm_eval, backend):
    with ModelServer(oracle(samples_of(LONGCODEU_KINDS, 2))) as server:
        run = lm_eval("--tasks", "longcodeu", "--limit", 2, *server.args("num_concurrent=4", backend))
    for task in ("longcodeu", *(f"longcodeu_{kind}" for kind in LONGCODEU_KINDS)):
        for key in ("score", "recall", "precision", "score_008k", "score_016k", "coverage"):
            assert run.value(task, key) == 1
        assert run.value(task, "unparsed") == 0
    assert {payload["temperature"] for payload in server.payloads} == {0}
    assert not any("stop" in payload for payload in server.payloads)


def test_empty_replies_score_zero_and_the_log_gives_an_account(lm_eval):
    with ModelServer(lambda payload: "") as server:
        run = lm_eval("--tasks", "longcodeu", "--limit", 1, *server.args("auth_token=hush-hush"))
    assert [run.value("longcodeu", key) for key in ("score", "unparsed", "coverage")] == [0, 1, 1]
    for sample in samples_of(LONGCODEU_KINDS, 1):
        doc = run.docs[sample.entry.id]
        assert (doc["status"], doc["reply"], doc["parsed"], doc["gold"]) == ("unparsed", "", [], list(sample.gold))
    assert all(path.stat().st_size < 15_000 for path in run.folder.rglob("samples_*"))
    facts = run.facts("longcodeu_ldu")
    assert (facts["dataset_name"], facts["dataset_hash"]) == ("v1", open_dataset("v1").info.hash)
    assert (facts["prompt_version"], facts["chat_template_applied"], facts["options"]["context"]) == ("1", True, "full")
    assert "hush-hush" not in json.dumps({key: value for key, value in run.json.items() if key != "config"})


@pytest.mark.parametrize("template", ["auto", "off"])
def test_completions_get_the_whole_prompt_or_nothing(lm_eval, template):
    from transformers import AutoTokenizer

    tokenizer, samples = AutoTokenizer.from_pretrained(SMALL_MODEL), samples_of(["dra_t1", "cu_sa"], 3)
    expected = {}
    for sample in samples:
        chatted = tokenizer.apply_chat_template(
            [{"role": "user", "content": sample.prompt}], tokenize=False, add_generation_prompt=True
        )
        expected[tuple(tokenizer.encode(chatted if template == "auto" else sample.prompt))] = sample.reference
    with ModelServer(lambda payload: expected[tuple(payload["prompt"])]) as server:
        model = server.args("max_length=16384", "local-completions", SMALL_MODEL)
        options = json.dumps({"chat_template": template})
        run = lm_eval("--tasks", "longcodeu_dra_t1,longcodeu_cu_sa", "--limit", 3, "--metadata", options, *model)
    assert {doc["length"]: doc["status"] for doc in run.docs.values()} == {"8k": "ok", "16k": "ok", "32k": "too_long"}
    assert len(server.payloads) == 4 and run.value("longcodeu_dra_t1", "score") == 1
    assert run.value("longcodeu_dra_t1", "coverage") == pytest.approx(2 / 3)
    assert run.facts("longcodeu_cu_sa")["chat_template_applied"] is (template == "auto")


def test_the_budget_counts_in_the_test_of_fit_to_the_token(lm_eval):
    (sample,) = samples_of(["cu_p"], 1)
    tokens = len(load_tokenizer(SMALL_MODEL)(sample.prompt))
    assert tokens == sample.entry.prompt_tokens
    with ModelServer(lambda payload: "") as server:
        model = server.args(f"max_length={tokens + 10}", "local-completions", SMALL_MODEL)
        arguments = ["--tasks", "longcodeu_cu_p", "--limit", 1, "--metadata", '{"chat_template": "off"}', *model]
        assert lm_eval(*arguments, "--gen_kwargs", "max_gen_toks=10").value("longcodeu_cu_p", "coverage") == 1
        with pytest.raises(LongcodeError, match=f"None of the 1 samples fits.*{tokens} prompt tokens.*max_length"):
            lm_eval(*arguments, "--gen_kwargs", "max_gen_toks=11")
    assert [payload["max_tokens"] for payload in server.payloads] == [10]


def test_completions_at_the_default_length_stop_before_any_request(lm_eval):
    with ModelServer(lambda payload: "", window=8192) as server, pytest.raises(LongcodeError, match="max_length=8192"):
        lm_eval("--tasks", "longcodeu_cu_p", "--limit", 1, *server.args("", "local-completions", SMALL_MODEL))
    assert server.payloads == []


def test_samples_system_instruction_and_gen_kwargs_reach_the_server(lm_eval):
    samples = samples_of(["ldu"], 3, length="8k")
    with ModelServer(oracle(samples)) as server:
        run = lm_eval(
            *("--tasks", "longcodeu_ldu", "--samples", '{"longcodeu_ldu": [0, 2]}', *SHORT, *server.args()),
            *("--system_instruction", "Be exact.", "--gen_kwargs", "max_gen_toks=77,temperature=0.5,top_p=0.9"),
        )
    assert set(run.docs) == {samples[0].entry.id, samples[2].entry.id}
    for payload in server.payloads:
        assert payload["messages"][0] == {"role": "system", "content": "Be exact."}
        assert (payload["max_tokens"], payload["temperature"], payload["top_p"]) == (77, 0.5, 0.9)


def test_think_end_token_and_replies_cut_off_in_mid_thought(lm_eval):
    done, unfinished = samples_of(["cu_sa"], 2)
    replies = {
        done.prompt: chat(f"def wrong():\n    pass\nENOUGH{done.reference}"),
        unfinished.prompt: chat(f"Perhaps this:\n{unfinished.reference}", "length"),
    }
    with ModelServer(lambda payload: replies[first_prompt(payload)]) as server:
        run = lm_eval(
            "--tasks",
            "longcodeu_cu_sa",
            "--limit",
            2,
            *server.args("think_end_token=ENOUGH"),
            "--metadata",
            '{"sanity_checks": "warn"}',
        )
    assert [(doc["status"], doc["scores"]["score"]) for doc in run.docs.values()] == [("ok", 1), ("unparsed", 0)]


def test_a_seed_gives_a_fresh_draw_only_when_sampling_and_none_leaves_a_field_out(lm_eval, tmp_path):
    with ModelServer(lambda payload: "") as server:
        arguments = ["--tasks", "longcodeu_cu_p", "--limit", 1, *server.args(), "--use_cache", tmp_path / "cache"]
        sampling = [*arguments, "--gen_kwargs", "temperature=0.8"]
        for seed in ([], ["--seed", 5]):
            lm_eval(*arguments, *seed)
        runs = [
            lm_eval(*sampling, *seed) for seed in ([], ["--seed", 5], ["--seed", 5], ["--seed", "1,1234,1234,1234"])
        ]
        lm_eval(*arguments, "--gen_kwargs", "temperature=None,seed=None")
    *seeded, bare = server.payloads
    greedy, default, five, other = (payload["seed"] for payload in seeded)
    assert (greedy, default, five) == (1234, 1234, 5) and other not in (1234, 5)
    assert [run.facts("longcodeu_cu_p")["seed"] for run in runs] == [1234, 5, 5, other]
    assert set(bare) == {"messages", "model", "max_tokens", "stream", "stream_options"}


def test_completions_tokenise_on_the_server_where_it_offers_that(lm_eval):
    (sample,) = samples_of(["cu_sa"], 1)
    asked = []

    class Tokenizing(ModelServer):
        def respond(self, method, path, headers, body):
            if path == "/tokenizer_info":
                return Response({"eos_token": "</s>", "chat_template": "{{ messages }}"})
            if path == "/detokenize":
                return Response({"prompt": "assistant\n<think>\n"})
            if path != "/tokenize":
                return super().respond(method, path, headers, body)
            asked.append(json.loads(body))
            text = first_prompt(asked[-1]) if "messages" in asked[-1] else asked[-1]["prompt"]
            return Response({"tokens": list(range(len(text) // 4))})

    with Tokenizing(lambda payload: f"Hm.\n</think>\n\n{sample.reference}") as server:
        model = server.args("max_length=10000,enable_thinking=True", "local-completions")
        run = lm_eval("--tasks", "longcodeu_cu_sa", "--limit", 2, *model)
    (payload,) = server.payloads
    assert payload["prompt"] == list(range(len(sample.prompt) // 4))
    assert asked[-1]["chat_template_kwargs"] == {"enable_thinking": True}
    short, long = run.docs.values()
    assert (short["scores"]["score"], short["truncation_check"], long["status"]) == (1, "tokens", "too_long")
    assert short["reply"].startswith("<think>Hm.")


def test_litellm_runs_and_drops_no_field_unseen(lm_eval, monkeypatch):
    (sample,) = samples_of(["cu_sa"], 1)
    calls = []

    class UnsupportedParamsError(Exception):
        status_code = 400

    def completion(**arguments):
        calls.append(arguments)
        if "seed" in arguments and not litellm.drop_params:
            raise UnsupportedParamsError("gemini does not support parameters: ['seed']")
        return SimpleNamespace(model_dump=lambda: chat(sample.reference).body)

    litellm = SimpleNamespace(completion=completion)
    monkeypatch.setitem(sys.modules, "litellm", litellm)
    model = "model=gemini/m,base_url=http://127.0.0.1:9/v1"
    run = lm_eval("--tasks", "longcodeu_cu_sa", "--limit", 1, "--model", "litellm", "--model_args", model)
    assert run.value("longcodeu_cu_sa", "score") == 1 and first_prompt(calls[-1]) == sample.prompt
    assert run.facts("longcodeu_cu_sa")["refused_fields"] == {"seed": None} and litellm.drop_params


def test_sglang_generate_is_refused_before_any_request(lm_eval):
    with ModelServer(lambda payload: "") as server, pytest.raises(LongcodeError, match="local-chat-completions"):
        model = server.args("max_length=8192,tokenizer_backend=none", "sglang-generate")
        lm_eval("--tasks", "longcodeu_cu_p", "--limit", 1, *model)
    assert server.payloads == []


def test_without_context_only_the_question_is_sent(lm_eval):
    with ModelServer(lambda payload: '["a"]') as server:
        run = lm_eval(
            "--tasks", "longcodeu,graphcode", "--limit", 1, "--metadata", '{"context": "none"}', *server.args()
        )
    prompts = [first_prompt(payload) for payload in server.payloads]
    assert len(prompts) == 12 and not any("File: " in p or "<tool_call>" in p or "\n<BEGIN>\n" in p for p in prompts)
    assert all(any(prompt.endswith(sample.question) for prompt in prompts) for sample in samples_of(LONGCODEU_KINDS, 1))
    assert run.value("graphcode", "turns") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": "9k"}, "8k, 16k, 32k, 64k, 128k"),
        ({"context": "some"}, "full, none"),
        ({"tool_protocol": "xml"}, "text, native"),
        ({"max_turns": 0}, "1 or more"),
        ({"dataset": "v0"}, "ladder1"),
        ({"chat_template": "off"}, "local-completions"),
    ],
)
def test_a_wrong_option_lists_the_right_values(lm_eval, options, message):
    with ModelServer(lambda payload: "") as server, pytest.raises(LongcodeError, match=message):
        lm_eval("--tasks", "longcodeu_cu_p", "--limit", 1, "--metadata", json.dumps(options), *server.args())
    assert server.payloads == []


@pytest.mark.slow
def test_renamed_tasks_in_a_users_group_leave_a_few_shot_task_alone(lm_eval, command, tmp_path):
    folder = command("longcode", "path")[1].strip()
    (tmp_path / "sums.jsonl").write_text(
        "".join(json.dumps({"q": f"{n}+1=", "a": str(n + 1)}) + "\n" for n in range(5))
    )
    yamls = {
        "sums": f"task: sums\ndataset_path: json\ndataset_kwargs: {{data_files: {{test: {tmp_path}/sums.jsonl}}}}\n"
        "test_split: test\nfewshot_split: test\ndoc_to_text: q\ndoc_to_target: a\noutput_type: generate_until\n"
        "metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]",
        "mine": f"include: {folder}/longcodeu/longcodeu_cu_sa.yaml\ntask: mine\nmetadata: {{lengths: [16384]}}",
        "suite": "group: suite\ntask: [sums, mine, longcodeu_cu_p]",
    }
    for name, text in yamls.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    flags = ["--include_path", tmp_path, "--num_fewshot", 2, "--apply_chat_template", "--limit", 1]
    with ModelServer(lambda payload: "1") as server:
        alone = lm_eval("--tasks", "sums", *flags, *server.args())
        (tmp_path / "config.yml").write_text("tasks: [suite]\n")
        together = lm_eval("--config", tmp_path / "config.yml", *flags, *server.args())
    assert len(server.payloads) == 4 and server.payloads.count(server.payloads[0]) == 2
    assert len(server.payloads[0]["messages"]) == 5 and together.results["sums"] == alone.results["sums"]
    assert set(together.docs) == {"cu_sa-16k-000", "cu_p-8k-000"}


def test_cache_requests_serves_no_stale_prompt(lm_eval):
    with ModelServer(lambda payload: "") as server:
        for length in ("8k", "16k"):
            options = ["--metadata", json.dumps({"lengths": length}), "--cache_requests", "true"]
            lm_eval("--tasks", "longcodeu_cu_p", "--limit", 1, *options, *server.args())
    assert [first_prompt(payload) for payload in server.payloads] == [s.prompt for s in samples_of(["cu_p"], 2)][:2]
