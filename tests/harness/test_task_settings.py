"""What a researcher configures takes effect or is refused, and our tasks fit the harness's habits."""

import dataclasses
import json

import pytest
from lm_eval import simple_evaluate
from lm_eval.config.task import TaskConfig
from lm_eval.loggers.wandb_logger import WandbLogger
from lm_eval.tasks import TaskManager

from lm_eval_longcode.errors import LongcodeError, NoSamplesError
from lm_eval_longcode.harness.registration import yaml_folder
from lm_eval_longcode.harness.settings import read_decoding
from lm_eval_longcode.harness.task import LongcodeTask
from lm_eval_longcode.results.settings import condition, subset
from tests.support.model_server import ModelServer, first_prompt, oracle, samples_of
from tests.support.projects import write
from tests.support.runs import Run

TASK = "longcodeu_dra_t2"
BASE = {"class": LongcodeTask, "task": TASK, "dataset_name": TASK, "metadata": {"lengths": "8k"}}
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
    "process_results": dict,
    "use_prompt": "promptsource:*",
    "fewshot_config": {"sampler": "first_n"},
    "num_fewshot": 2,
    "metric_list": [{"metric": "exact_match"}],
    "output_type": "loglikelihood",
    "filter_list": [{"name": "strict"}],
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
    "process_docs": (lambda docs: docs.select([3]), lambda sent, results: results["n-samples"][TASK]["original"] == 1),
    "doc_to_text": ("{{prompt}}Go.", lambda sent, results: first_prompt(sent[0]).endswith("(and so on)\nGo.")),
    "description": ("Be brief.\n", lambda sent, results: first_prompt(sent[0]).startswith("Be brief.\nRead")),
    "generation_kwargs": ({"max_gen_toks": 77}, lambda sent, results: sent[0]["max_tokens"] == 77),
    "repeats": (2, lambda sent, results: len(sent) == 2),
    "metadata": ({"context": "none"}, lambda sent, results: "is not shown" in first_prompt(sent[0])),
}


def evaluate(server, tasks, **more):
    server.payloads.clear()
    model_args = server.args()[server.args().index("--model_args") + 1]
    return simple_evaluate("local-chat-completions", model_args, tasks=tasks, limit=1, **more)


@pytest.mark.slow
def test_every_setting_of_the_harness_takes_effect_is_refused_or_is_harmless(tmp_path):
    covered = [*REFUSED, *HARMLESS, *EFFECTIVE, "tag", "unsafe_code"]
    assert sorted(covered) == sorted(field.name for field in dataclasses.fields(TaskConfig))
    for key, value in REFUSED.items():
        with pytest.raises(LongcodeError, match=f"does not take `{key}`"):
            LongcodeTask(BASE | {key: value})
        with pytest.raises(LongcodeError, match=f"does not take `{key}`"):
            LongcodeTask(BASE).set_config(key, value)
    write(tmp_path, {"t.yaml": f"include: {yaml_folder()}/longcodeu/{TASK}.yaml\ntask: tagged\ntag: my_tag\n"})
    manager = TaskManager(include_path=tmp_path, include_defaults=False)
    with ModelServer(lambda payload: "") as server:

        def run(**settings):
            results = evaluate(server, [BASE | settings], task_manager=manager)
            return list(server.payloads), results

        usual = run()
        for key, value in HARMLESS.items():
            assert run(**{key: value})[0] == usual[0], key
        for key, (value, has_effect) in EFFECTIVE.items():
            assert has_effect(*run(**{key: value})) and not has_effect(*usual), key
        assert list(evaluate(server, ["my_tag"], task_manager=manager)["results"]) == ["tagged"]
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
        ({"process_docs": lambda docs: docs.select([])}, "kept none"),
        ({"metadata": {"repos": "nowhere"}}, "Wrong repos 'nowhere'. The dataset v1 has: "),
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


@pytest.mark.slow
def test_changed_prompts_are_sent_fitted_cached_and_recorded_as_conditions(lm_eval, tmp_path):
    variants = {
        "plain": "",
        "paper": "metadata: {layout: paper}",
        "jinja": 'description: "About {{repo}}.\\n"\ndoc_to_text: "<code>{{context}}</code>{{question}}"',
        "function": "doc_to_text: !function mine.hinted\nprocess_docs: !function mine.with_hints",
        "doubled": 'doc_to_text: "{{context * 5}}{{question}}"',
    }
    files = {
        f"{name}.yaml": f"include: {yaml_folder()}/longcodeu/{TASK}.yaml\ntask: {name}\n{text}\n"
        for name, text in variants.items()
    }
    files["mine.py"] = (
        "def hinted(doc):\n    return doc['prompt'] + doc['hint']\n"
        "def with_hints(docs):\n    return docs.map(lambda doc: {'hint': 'Think of ' + doc['id']})\n"
    )
    (sample,) = samples_of(["dra_t2"], 1, length="8k")
    with ModelServer(lambda payload: sample.reference, window=8192) as server:
        arguments = ["--include_path", write(tmp_path / "tasks", files), "--limit", 1, *server.args()]
        arguments += ["--use_cache", tmp_path / "cache", "--metadata", '{"lengths": "8k", "Layuot": "paper"}']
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
    assert "The option `Layuot` is ignored. Did you mean `layout`?" in run.printed


def test_draws_are_averaged_and_rescored(lm_eval, command, tmp_path):
    (sample,) = samples_of(["dra_t2"], 1)
    replies = iter([sample.reference, "I cannot tell.", sample.reference, sample.reference])
    write(tmp_path, {"t.yaml": f"include: {yaml_folder()}/longcodeu/{TASK}.yaml\ntask: mine\nrepeats: 4\n"})
    with ModelServer(lambda payload: next(replies)) as server:
        run = lm_eval("--tasks", tmp_path / "t.yaml", "--limit", 1, "--gen_kwargs", "temperature=0.7", *server.args())
    assert command("longcode", "rescore", run.folder, "--out", tmp_path / "again")[0] == 0
    for each in (run, Run(tmp_path / "again")):
        assert [each.value("mine", key) for key in ("score", "unparsed", "coverage")] == [0.75, 0.25, 1]
        assert sorted(each.docs[sample.entry.id]["draw_scores"]) == [0, 1, 1, 1]


def test_a_task_without_samples_is_skipped_and_the_run_ends_with_a_grid(lm_eval, capsys):
    samples = samples_of(["upstream_1hop", "upstream_2hop", "downstream_1hop", "downstream_2hop"], 6)
    repo = next(sample.entry.repo for sample in samples if sample.entry.language != "python")
    with ModelServer(lambda payload: "<answer>[]</answer>") as server:
        options = json.dumps({"languages": "typescript", "repos": [repo]})
        run = lm_eval("--tasks", "longcodeu,graphcode", "--limit", 1, "--metadata", options, *server.args())
        with pytest.raises(NoSamplesError, match="no samples of longcodeu_cu_p in typescript"):
            lm_eval("--tasks", "longcodeu", "--metadata", '{"languages": "typescript"}', *server.args())
    assert {doc["repo"] for doc in run.docs.values()} == {repo} and "longcodeu_ldu is skipped" in run.printed
    assert not any("longcodeu" in name for name in run.results)

    with ModelServer(oracle(samples_of(["cu_p"], 2, length="8k"))) as server:
        run = lm_eval("--tasks", "longcodeu_cu_p", "--limit", 2, "--metadata", '{"lengths": "8k"}', *server.args())
    printed = [" ".join(line.split()) for line in run.printed.split("\n")]
    header = printed.index("| longcodeu: score | 8k | all | coverage |")
    assert printed[header + 2] == "| longcodeu_cu_p | 1.000 | 1.000 | 1.000 |"
    assert printed[header + 4].startswith("On LongCodeU (dataset v1, hash 20b1123a5c04c92a; 2 questions")
    assert any(line.endswith(f"longcode report {run.folder} --out report") for line in printed[header + 5 :])


def test_results_and_logs_are_of_use_to_the_harnesss_loggers():
    (sample,) = samples_of(["dra_t2"], 1)
    with ModelServer(lambda payload: sample.reference) as server:
        results = evaluate(server, [TASK])
    assert "score_stderr,none" in results["results"][TASK]
    assert not any("stderr_stderr" in key for key in results["results"][TASK])
    (row,) = WandbLogger._generate_dataset(None, results["samples"][TASK], results["configs"][TASK]).to_dict("records")
    assert (row["labels"], row["raw_predictions"], row["score"]) == ("\n\n".join(sample.gold), sample.reference, 1)


def test_the_stock_tasks_are_indexed_unless_only_ours_are_asked_for(monkeypatch):
    from lm_eval.tasks._index import TaskIndex

    def indexed(tasks):
        with pytest.raises(InterruptedError) as stop, ModelServer(None) as server:
            evaluate(server, tasks)
        return stop.value.args[0]

    def stop(paths):
        raise InterruptedError(len(paths))

    monkeypatch.setattr(TaskIndex, "build", staticmethod(stop))
    assert [indexed(tasks) for tasks in (["longcodeu", "graphcode_official"], [TASK, "mmlu"], ["long*"])] == [1, 2, 2]
