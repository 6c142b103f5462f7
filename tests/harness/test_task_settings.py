"""What a researcher configures takes effect or is refused, and our tasks fit the harness's habits."""

import dataclasses
import json

import pytest
from lm_eval import simple_evaluate
from lm_eval.config.task import TaskConfig

from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness.offline import read_gen_kwargs
from lm_eval_longcode.harness.settings import read_decoding
from lm_eval_longcode.harness.task import LongcodeTask
from lm_eval_longcode.results.settings import condition, subset
from tests.harness.support import BASE, DATA, INCLUDE, REACH, TASK, evaluate, facts
from tests.support.model_server import ModelServer, first_prompt, samples_of
from tests.support.projects import write
from tests.support.runs import Run

REFUSED = {
    "custom_dataset": list,
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": "x"},
    "training_split": "train",
    "validation_split": "dev",
    "test_split": "train",
    "fewshot_split": "train",
    "doc_to_target": "{{repo}}",
    "doc_to_image": "image",
    "doc_to_audio": "audio",
    "doc_to_choice": ["A", "B"],
    "use_prompt": "promptsource:*",
    "fewshot_config": {"sampler": "first_n"},
    "num_fewshot": 2,
    "output_type": "loglikelihood",
    "should_decontaminate": True,
    "doc_to_decontamination_query": "question",
    "gen_prefix": "Answer:",
}
HARMLESS = {"target_delimiter": "@@", "fewshot_delimiter": "@@"}
# For each, a value, and what it changes of the one sample's requests or of the results.
EFFECTIVE = {
    "task": ("mine", lambda sent, results: list(results["results"]) == ["mine"]),
    "task_alias": ("Mine", lambda sent, results: results["results"][TASK]["alias"] == "Mine"),
    "dataset_name": ("longcodeu_cu_p", lambda sent, results: "Function_names" in first_prompt(sent[0])),
    "process_docs": (lambda docs: docs, lambda sent, results: subset(facts(results)) == "process_docs"),
    "metric_list": ([{"metric": "recall"}], lambda sent, results: "precision,none" not in results["results"][TASK]),
    "filter_list": ([{"name": "f", "filter": []}], lambda sent, results: "score,f" in results["results"][TASK]),
    "process_results": (lambda doc, texts: {"n": 1}, lambda sent, results: "n,none" in results["results"][TASK]),
    "doc_to_text": ("{{prompt}}Go.", lambda sent, results: first_prompt(sent[0]).endswith("(and so on)\nGo.")),
    "description": ("Be brief.\n", lambda sent, results: first_prompt(sent[0]).startswith("Be brief.\nRead")),
    "generation_kwargs": ({"max_gen_toks": 77}, lambda sent, results: sent[0]["max_tokens"] == 77),
    "repeats": (2, lambda sent, results: len(sent) == 2),
    "metadata": ({"context": "none", "dataset": DATA}, lambda sent, results: "is not shown" in first_prompt(sent[0])),
}


def test_every_setting_of_the_harness_takes_effect_is_refused_or_is_harmless(tmp_path):
    covered = [*REFUSED, *HARMLESS, *EFFECTIVE, "tag", "unsafe_code"]
    assert sorted(covered) == sorted(field.name for field in dataclasses.fields(TaskConfig))
    for key, value in REFUSED.items():
        with pytest.raises(LongcodeError, match=f"does not take `{key}`"):
            LongcodeTask(BASE | {key: value})
        with pytest.raises(LongcodeError, match=f"does not take `{key}`"):
            LongcodeTask(BASE).set_config(key, value)
    write(tmp_path, {"t.yaml": f"{INCLUDE}task: tagged\ntag: my_tag\n"})
    with ModelServer(lambda payload: "") as server:

        def run(**settings):
            results = evaluate(server, [BASE | settings])
            return list(server.payloads), results

        usual = run()
        for key, value in HARMLESS.items():
            assert run(**{key: value})[0] == usual[0], key
        for key, (value, has_effect) in EFFECTIVE.items():
            assert has_effect(*run(**{key: value})) and not has_effect(*usual), key
        assert list(evaluate(server, ["my_tag"], tmp_path, {"dataset": DATA})["results"]) == ["tagged"]
        with pytest.raises(ValueError, match="marked as unsafe"):
            run(unsafe_code=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lengths": "8k"}, "Move it under `metadata:`"),
        ({"doc_to_txt": "x"}, "unknown setting `doc_to_txt`"),
        ({"doc_to_text": "{{ gold }}"}, "uses `gold`, which a sample does not have"),
        ({"doc_to_text": "{{ prompt"}, "no valid Jinja"),
        ({"doc_to_text": "input"}, "the same text for every sample"),
        ({"repeats": 0}, "Wrong repeats"),
        ({"process_docs": lambda docs: None}, "returned NoneType"),
        ({"process_docs": lambda docs: docs.select([0, 0])}, "twice"),
        ({"process_docs": lambda docs: docs.map(lambda doc: {"max_gen_toks": 5})}, "sets `max_gen_toks`"),
        ({"process_docs": lambda docs: docs.map(lambda doc: {"prompt": "x"})}, "sets `prompt`"),
        ({"metadata": {"repos": "nowhere"}}, "Wrong repos 'nowhere'"),
        ({"metadata": {"languages": "go"}}, "Choose from: python"),
        ({"metadata": {"layout": "first"}}, "Choose from: shared, paper"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(LongcodeError, match=message):
        LongcodeTask(BASE | settings)


def test_decoding_that_would_be_ignored_is_refused():
    for wrong in ({"n": 4}, {"num_return_sequences": 2}, {"echo": True}, {"max_gen_toks": 9, "max_tokens": 8}):
        with pytest.raises(LongcodeError, match=next(iter(wrong))):
            read_decoding(wrong)
    assert read_decoding({"n": 1, "max_new_tokens": 9, "max_tokens": None}) == (9, {"n": 1, "max_tokens": None})
    given = read_gen_kwargs(['reasoning_effort=None,stop=["a","b"]'])
    assert given.settings == {"reasoning_effort": "none", "stop": ["a", "b"]}


@pytest.mark.slow
def test_changed_prompts_are_sent_fitted_cached_and_recorded_as_conditions(lm_eval, tmp_path):
    variants = {
        "plain": "",
        "paper": "metadata: {layout: paper}",
        "jinja": 'description: "About {{repo}}.\\n"\ndoc_to_text: "<code>{{context}}</code>{{question}}"',
        "function": "doc_to_text: !function mine.hinted\nprocess_docs: !function mine.with_hints",
        "doubled": 'doc_to_text: "{{context * 50}}{{question}}"',
    }
    files = {f"{name}.yaml": f"{INCLUDE}task: {name}\n{text}\n" for name, text in variants.items()}
    files["mine.py"] = (
        "def hinted(doc):\n    return doc['prompt'] + doc['hint']\n"
        "def with_hints(docs):\n    return docs.map(lambda doc: {'hint': 'Think of ' + doc['id']})\n"
    )
    (sample,) = samples_of(["dra_t2"], 1, DATA)
    with ModelServer(lambda payload: sample.reference, window=8192) as server:
        arguments = ["--include_path", write(tmp_path / "tasks", files), "--limit", 1, *server.args()]
        arguments += ["--use_cache", tmp_path / "cache", "--metadata", json.dumps({"dataset": DATA, "Layuot": "paper"})]
        lm_eval("--tasks", "plain", *arguments)
        run = lm_eval("--tasks", ",".join(variants), *arguments)
    question = sample.question
    assert sorted(map(first_prompt, server.payloads)) == sorted(
        [
            sample.prompt,
            f"{sample.preamble}{question.strip()}\n\n{sample.context}{question}",
            f"About {sample.entry.repo}.\n<code>{sample.context}</code>{question}",
            f"{sample.prompt}Think of {sample.entry.id}",
        ]
    )
    assert [run.value(name, "coverage") for name in variants] == [1, 1, 1, 1, 0]
    conditions = [condition(run.facts(name)) for name in variants]
    assert conditions[:2] == ["", "paper layout"] and len(set(conditions)) == 5
    assert "doc['hint']" in run.facts("function")["doc_to_text"] and subset(run.facts("function")) == "process_docs"
    assert "`Layuot`" in run.printed


def test_draws_are_averaged_and_rescored(lm_eval, command, tmp_path):
    (sample,) = samples_of(["dra_t2"], 1, DATA)
    replies = iter([sample.reference, "I cannot tell.", sample.reference, sample.reference])
    write(tmp_path, {"t.yaml": f"{INCLUDE}task: mine\nrepeats: 4\nmetadata: {{dataset: {DATA}}}\n"})
    with ModelServer(lambda payload: next(replies)) as server:
        run = lm_eval("--tasks", tmp_path / "t.yaml", "--limit", 1, "--gen_kwargs", "temperature=0.7", *server.args())
    assert command("longcode", "rescore", run.folder, "--out", tmp_path / "again")[0] == 0
    for each in (run, Run(tmp_path / "again")):
        assert [each.value("mine", key) for key in ("score", "unparsed", "coverage")] == [0.75, 0.25, 1]
        assert sorted(each.docs[sample.entry.id]["draw_scores"]) == [0, 1, 1, 1]


def test_the_stock_tasks_are_indexed_unless_only_ours_are_asked_for(monkeypatch):
    from lm_eval.tasks._index import TaskIndex

    def indexed(tasks):
        with pytest.raises(InterruptedError) as stop, ModelServer(None) as server:
            simple_evaluate("local-chat-completions", server.args()[-1], tasks, torch_random_seed=None)
        return stop.value.args[0]

    def stop(paths):
        raise InterruptedError(len(paths))

    monkeypatch.setattr(TaskIndex, "build", staticmethod(stop))
    assert [indexed(tasks) for tasks in (["longcodeu", "graphcode_official"], [TASK, "mmlu"], ["long*"])] == [1, 2, 2]


def test_our_files_lines_change_no_request_and_an_including_file_replaces_only_what_it_names(tmp_path):
    files = {
        "a.yaml": f"{INCLUDE}task: short\nmetadata: {{context: none}}\ngeneration_kwargs: {{max_gen_toks: 7}}\n",
        "b.yaml": f"{INCLUDE}task: long\nmetadata: {{lengths: 128k}}\n",
    }
    write(tmp_path, files)
    with ModelServer(lambda payload: "No.") as server:
        bare = facts(evaluate(server, [BASE])), list(server.payloads)
        assert (facts(evaluate(server, [TASK], metadata={"dataset": DATA})), server.payloads) == bare
        evaluate(server, [TASK], metadata={"dataset": DATA}, gen_kwargs={"do_sample": True})
        assert server.payloads[0]["temperature"] == 1
        short = facts(evaluate(server, ["short"], tmp_path, {"dataset": DATA}), "short")
        assert (server.payloads[0]["max_tokens"], server.payloads[0]["temperature"]) == (7, 0)
        assert short["options"] == bare[0]["options"] | {"context": "none"}
        long = facts(evaluate(server, ["long"], tmp_path, {"dataset": DATA, "lengths": "8k"}), "long")
        assert list(long["options"]["lengths"]) == ["8k"]


def test_samples_that_are_listed_in_any_order_are_logged_under_their_own_numbers():
    ids = [entry.id for entry in open_dataset(REACH).entries("call")]
    task = LongcodeTask(BASE | {"dataset_name": "codereach_call", "metadata": {"dataset": REACH}})
    chosen = [5, 0, 1, 0]
    task.build_all_requests(samples=chosen)
    assert chosen == [0, 1, 5] and [request.doc["id"] for request in task.instances] == [ids[n] for n in chosen]
    for wrong in ([], [-1], [10**6], ["1"]):
        with pytest.raises(LongcodeError, match="--samples"):
            task.build_all_requests(samples=wrong)


def test_settings_that_would_be_ignored_are_warned_of(lm_eval):
    with ModelServer(lambda payload: "No.") as server:
        arguments = ["--metadata", json.dumps({"dataset": DATA}), "--gen_kwargs", "temprature=0.7,max_cost=3"]
        run = lm_eval("--tasks", TASK, *server.args("top_p=0.9"), *arguments)
    assert all(f"`{name}`" in run.printed for name in ("temperature", "top_p", "max_cost"))
