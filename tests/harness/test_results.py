"""A run's results have the report's errors, no NaN and no key; they are saved whole, and end in a few lines."""

import functools
import json
import math
import re
import sqlite3
import sys
import tempfile
from pathlib import Path

import datasets
import pytest
from lm_eval.__main__ import cli_evaluate

from lm_eval_longcode.errors import LongcodeError, NoSamplesError
from lm_eval_longcode.harness.registration import _print_error
from lm_eval_longcode.results.estimates import Point, average
from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.results.settings import condition
from lm_eval_longcode.suites.tasks import SUBTOTALS
from tests.harness.support import BASE, DATA, LADDER, REACH, TASK, evaluate, facts
from tests.support.model_server import ModelServer, first_prompt, oracle, refusal, samples_of
from tests.support.projects import write
from tests.support.runs import Run

OURS = ["--metadata", json.dumps({"dataset": DATA})]
ONE = ["--tasks", TASK, *OURS]
KINDS = [kind for name, kinds in SUBTOTALS.items() if name.startswith("longcodeu") for kind in kinds]
TOKEN = "a-private-token"


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.mark.slow
@pytest.mark.network
def test_standard_errors_count_repositories_as_the_report_does(lm_eval, tmp_path):
    """The model knows half of the projects, so samples are far from independent."""
    kinds, count = ["cu_sa", "cu_dfa"], 24
    samples = samples_of(kinds, count, length="8k")
    known = sorted({sample.entry.repo for sample in samples})[::2]
    replies = {sample.prompt: sample.reference if sample.entry.repo in known else "No." for sample in samples}
    stock = {"dataset_path": "json", "test_split": "train", "doc_to_text": "q", "doc_to_target": "a"}
    stock |= {"dataset_kwargs": {"data_files": str(tmp_path / "rows.jsonl"), "cache_dir": str(tmp_path)}}
    stock |= {
        "task": "stock",
        "process_results": "FUNCTION",
        "metric_list": [{"metric": "score", "aggregation": "mean"}],
    }
    files = {
        "rows.jsonl": "".join(json.dumps({"q": "?", "a": str(number % 2)}) + "\n" for number in range(6)),
        "stock.yaml": json.dumps(stock).replace('"FUNCTION"', "!function own.score"),
        "own.py": "def score(doc, results):\n    return {'score': float(doc['a'])}\n",
        "mixed.yaml": "group: mixed\ntask: [longcodeu_intra_unit, stock]\naggregate_metric_list: [{metric: score}]\n",
    }
    with ModelServer(lambda payload: replies.get(first_prompt(payload), "")) as server:
        arguments = ["--include_path", write(tmp_path, files), "--metadata", '{"lengths": "8k"}', *server.args()]
        run = lm_eval("--tasks", "mixed", "--limit", count, "--apply_chat_template", *arguments)
    (saved,) = read_runs(run.folder)
    points = [Point(record, record.scores["score"]) for records in saved.records.values() for record in records]
    error = {name: row["score_stderr,none"] for name, row in run.results.items()}
    for name, of in {"longcodeu_intra_unit": kinds, **{f"longcodeu_{kind}": [kind] for kind in kinds}}.items():
        found = average(points, of)
        assert (run.value(name, "score"), error[name]) == pytest.approx((found.mean, found.standard_error))
    assert error["longcodeu_intra_unit"] > 1.2 * math.hypot(error["longcodeu_cu_sa"], error["longcodeu_cu_dfa"]) / 2
    assert error["mixed"] == pytest.approx(math.hypot(48 * error["longcodeu_intra_unit"], 6 * error["stock"]) / 54)


def test_a_mean_of_nothing_is_left_out_of_its_task_and_its_groups_so_that_the_hub_can_read_the_file(lm_eval, tmp_path):
    samples = samples_of(KINDS, 1, DATA)
    lost, answer = samples[-1].prompt, oracle(samples)
    with ModelServer(lambda payload: refusal("No.") if first_prompt(payload) == lost else answer(payload)) as server:
        run = lm_eval("--tasks", "longcodeu", *OURS, *server.args())
    (file,) = run.folder.rglob("results_*.json")
    results = strict_json(file)["results"]
    without = {name for name, row in results.items() if "score,none" not in row}
    assert without == {"longcodeu_ldu", "longcodeu_documentation", "longcodeu"}
    assert (run.value("longcodeu", "coverage"), run.value("longcodeu_inter_unit", "score_008k")) == (7 / 8, 1)
    assert not any("016k" in key for row in results.values() for key in row)
    assert len(datasets.load_dataset("json", data_files=str(file), cache_dir=str(tmp_path))["train"]) == 1


@pytest.mark.slow
def test_weights_and_biases_gets_the_samples_of_all_four_suites(lm_eval, tmp_path, monkeypatch):
    from tests.support.tiny_models import save_tiny

    save_tiny(tmp_path / "model")
    data = {TASK: DATA, "graphcode_upstream_1hop": DATA, "codeladder_find": LADDER, "codereach_call": REACH}
    members = [{"task": task, "metadata": {"dataset": folder, "context": "none"}} for task, folder in data.items()]
    group = {"group": "four", "task": members, "aggregate_metric_list": [{"metric": "coverage"}]}
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    lm_eval(
        *("--tasks", "four", "--include_path", write(tmp_path / "tasks", {"four.yaml": json.dumps(group)})),
        *("--model", "hf", "--model_args", f"pretrained={tmp_path}/model", "--device", "cpu", "--limit", 1),
        *("--gen_kwargs", "max_gen_toks=2", "--wandb_args", "mode=offline,project=test"),
    )
    for task in data:
        (table,) = map(strict_json, tmp_path.glob(f"wandb/offline-*/files/media/table/{task}_eval_results*"))
        assert dict(zip(table["columns"], table["data"][0], strict=True))["coverage"] == 1


def test_two_suites_end_in_a_few_lines_that_name_the_model(monkeypatch, capsys):
    with ModelServer(lambda payload: "<answer>[]</answer>") as server:
        arguments = ["--tasks", "longcodeu,graphcode", *OURS, *server.args(model="org/my-model")]
        monkeypatch.setattr(sys, "argv", ["lm_eval", *arguments])
        cli_evaluate()
    printed = capsys.readouterr().out
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines() if line.startswith("|")]
    assert len(printed.splitlines()) < 60 and "nan" not in printed and "16k" not in printed
    assert [row[4] for row in rows[2:22]] == ["f1"] * 7 + ["score"] * 13
    assert ["longcodeu", "score", "8k", "recall", "precision", "coverage", "unparsed"] in rows
    assert len(re.findall(r"^On (?:LongCodeU|GraphCode) .* org/my-model ", printed, re.MULTILINE)) == 2


def test_a_task_without_samples_is_skipped_unless_all_are(tmp_path):
    members = ["longcodeu_intra_unit", {"group": "longcodeu_inter_unit", "metadata": {"lengths": "16k"}}]
    write(tmp_path, {"g.yaml": f"group: g\ntask: {members}\naggregate_metric_list: [{{metric: score}}]\n"})
    with ModelServer(oracle(samples_of(KINDS, 1, DATA))) as server:
        results = evaluate(server, ["g"], tmp_path, {"dataset": DATA})
        with pytest.raises(NoSamplesError, match="longcodeu_cu_p in typescript"):
            evaluate(server, ["longcodeu"], metadata={"dataset": DATA, "languages": "typescript"})
    scores = {name: row["score,none"] for name, row in results["results"].items()}
    assert scores == dict.fromkeys(["g", "longcodeu_intra_unit", "longcodeu_cu_dfa", "longcodeu_cu_sa"], 1)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")  # of `sqlitedict`
@pytest.mark.parametrize(("flag", "path"), [("--output_path", "x_rank0.db/run"), ("--use_cache", "x")])
def test_a_file_that_cannot_be_used_is_refused_at_once_without_a_traceback(flag, path, tmp_path, monkeypatch, capsys):
    (tmp_path / "x_rank0.db").write_text("This is no database." * 100)
    with ModelServer(lambda payload: "No.") as server, pytest.raises((LongcodeError, sqlite3.Error)) as stop:
        monkeypatch.setattr(sys, "argv", ["lm_eval", *ONE, *server.args(), flag, str(tmp_path / path)])
        cli_evaluate()
    capsys.readouterr()
    _print_error(sys.__excepthook__, stop.type, stop.value, stop.tb)
    (line,) = capsys.readouterr().err.splitlines()
    assert flag in line and not server.payloads


def test_results_that_could_not_be_saved_are_kept_elsewhere_and_the_run_fails(tmp_path, monkeypatch):
    def answer(payload):
        (tmp_path / "run/m").touch()  # where the model's folder would go
        return "No."

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with ModelServer(answer) as server, pytest.raises(LongcodeError) as stop:
        logs = ["--log_samples", "--output_path", str(tmp_path / "run")]
        monkeypatch.setattr(sys, "argv", ["lm_eval", *ONE, *server.args(), *logs])
        cli_evaluate()
    kept = Run(Path(re.search(r"\S*/longcode-\w+", str(stop.value))[0]))
    assert [doc["reply"] for doc in kept.docs.values()] == ["No."]


def test_a_key_is_sent_but_neither_saved_nor_printed(lm_eval):
    with ModelServer(lambda payload: "No.") as server:
        arguments = server.args(f"auth_token={TOKEN},openai_key={TOKEN},gateway_token={TOKEN},think_end_token=END")
        arguments[-1] = arguments[-1].replace("/v1/", f"/v1/{TOKEN}/")
        run = lm_eval(*ONE, *arguments, "--gen_kwargs", json.dumps({"fallbacks": [{"api_key": TOKEN}]}))
    assert server.payloads[-1]["fallbacks"] == [{"api_key": TOKEN}]
    saved = "".join(path.read_text() for path in run.folder.rglob("*.json*"))
    (printed,) = re.findall(r"^local-chat-completions \(.*", run.printed, re.MULTILINE)
    assert TOKEN not in saved + printed and run.json["config"]["model_args"]["think_end_token"] == "END"


def test_what_a_function_takes_from_outside_decides_the_condition_and_is_not_stored():
    def hinted(hint, doc):
        return doc["prompt"] + hint

    def run(**settings):
        results = evaluate(server, [BASE | settings], log_samples=False)
        assert TOKEN not in json.dumps(results, default=str)
        return condition(facts(results))

    with ModelServer(lambda payload: "No.") as server:
        run(process_docs=lambda docs: docs if TOKEN else None)
        conditions = [run(doc_to_text=functools.partial(hinted, hint)) for hint in (TOKEN, "other", TOKEN)]
    assert conditions[0] == conditions[2] != conditions[1]


def test_a_cache_of_an_earlier_call_is_not_read_by_a_call_without_one(tmp_path):
    from lm_eval import simple_evaluate
    from lm_eval.models.openai_completions import LocalChatCompletion

    replies = iter(["First.", "Second."])
    with ModelServer(lambda payload: next(replies)) as server:
        lm = LocalChatCompletion.create_from_arg_string(server.args()[-1])
        arguments = {"tasks": [TASK], "metadata": {"dataset": DATA}, "torch_random_seed": None}
        runs = [simple_evaluate(lm, use_cache=cache, **arguments) for cache in (str(tmp_path / "cache"), None)]
    assert [run["samples"][TASK][0]["doc"]["reply"] for run in runs] == ["First.", "Second."]
