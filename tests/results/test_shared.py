"""`longcode share`, and the files of scores that it writes."""

import json
import shutil
from pathlib import Path

import pytest

from lm_eval_longcode import save_run
from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.results.headline import headlines
from tests.support.model_server import ModelServer
from tests.support.runs import Run, scripted_records, write_model_run

STORED = Path(__file__).parent.parent / "stored"


def sentences(runs):
    tasks = [(run.facts(task), records) for run in runs for task, records in run.records.items()]
    return [headline.sentence("m") for headline in headlines(tasks)]


@pytest.fixture
def runs(tmp_path):
    """Two models on the same questions. Some of the first's samples failed."""
    first = scripted_records(["callers", "flow"], 12, lambda number, step: (number * 7 + step) % 21)
    first[0].status, first[1].status = "error", "too_long"
    second = scripted_records(["callers", "flow"], 12, lambda number, step: number * 5 % 13)
    return [write_model_run(tmp_path / name, name, records) for name, records in [("a", first), ("b", second)]]


@pytest.mark.slow
def test_a_report_of_shared_scores_has_the_numbers_of_the_run(command, runs, tmp_path):
    assert command("longcode", "share", runs[0], "--out", tmp_path / "a.json")[0] == 0
    assert command("longcode", "report", *runs, "--out", tmp_path / "own")[0] == 0
    assert command("longcode", "report", tmp_path / "a.json", runs[1], "--out", tmp_path / "shared")[0] == 0
    own, shared = (
        {path.name: path.read_text() for path in (tmp_path / out).rglob("*.csv")} for out in ("own", "shared")
    )
    names = [name for name in own if any(word in name for word in ("scores", "compar", "length", "rank", "paired"))]
    assert len(names) > 3 and all(own[name] == shared[name] for name in names)


def test_files_merge_and_hold_each_run_once(command, runs, tmp_path):
    merged = tmp_path / "all.json.xz"
    assert command("longcode", "share", runs[0], "--out", merged)[0] == 0
    assert command("longcode", "share", merged, *runs, "--out", merged)[0] == 0
    shared = read_runs(merged)
    assert [sentences([run]) for run in shared] == [sentences(read_runs(run)) for run in runs]
    for target in (merged, next(runs[1].rglob("results_*.json"))):
        before = target.read_bytes()
        assert command("longcode", "share", runs[1], "--out", target)[0] == 1 and target.read_bytes() == before
    assert command("longcode", "share", target, "--out", target)[0] == 1 and target.read_bytes() == before
    assert "no replies" in command("longcode", "rescore", merged, "--out", tmp_path / "again")[1]


def test_no_text_key_or_address_is_shared(command, lm_eval, tmp_path):
    recipe = STORED / "format_1/recipe"
    with ModelServer(lambda payload: "a reply of the test") as server:
        settings = ["--metadata", json.dumps({"dataset": str(recipe)}), "--system_instruction", "a private order"]
        run = lm_eval("--tasks", "longcodeu,graphcode", *server.args("api_key=sk-mine,max_retries=7"), *settings)
    command("longcode", "share", run.folder, "--out", tmp_path / "scores.json")
    text = (tmp_path / "scores.json").read_text()
    gold = [json.dumps(item) for doc in run.docs.values() for item in doc["gold"]]
    assert not [word for word in ("a reply", "private", "sk-mine", "127.0.0.1", str(recipe), *gold) if word in text]
    (stored,) = json.loads(text)["runs"]
    assert stored["results"]["config"]["model_args"] == {"model": "m"}
    scores = {key: sample["scores"] for of_task in stored["samples"].values() for key, sample in of_task.items()}
    assert scores == {key: doc["scores"] for key, doc in run.docs.items()}


@pytest.mark.parametrize("older", ["format_1/run", "format_2/run", "vllm_0883017/run"])
def test_older_runs_can_be_shared(command, tmp_path, older):
    assert command("longcode", "share", STORED / older, "--out", tmp_path / "scores.json")[0] == 0
    assert sentences(read_runs(tmp_path / "scores.json")) == sentences(read_runs(STORED / older))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":2', '"version":3', "Upgrade"),
        ('"score":0.0', '"score":7.0', "cannot be a sample"),
        ('"scores":{', '"scores":{"f1":"high","_":[],', "edited or damaged"),
        ('"kind":"flow"', '"kind":"find"', "cannot be a sample"),
        ('"dataset_hash"', '"hash"', "edited or damaged"),
        ('"effective":60', '"effective":61', "lost or gained"),
        ("}]}", "", "half-written"),
    ],
)
def test_a_damaged_file_is_refused(command, runs, tmp_path, old, new, cause):
    path = tmp_path / "scores.json"
    command("longcode", "share", runs[0], "--out", path)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), encoding="utf-8-sig")
    code, printed = command("longcode", "share", path, "--out", tmp_path / "again.json")
    assert code == 1 and cause in printed


@pytest.mark.parametrize("content", [b'{"id": "a", "reply": "b"}\n' * 2, b"{}", b"[]", b"\xff", b"[" * 100_000])
def test_no_message_advises_deleting_a_users_file(command, tmp_path, content):
    (tmp_path / "replies.jsonl").write_bytes(content)
    code, printed = command("longcode", "rescore", tmp_path / "replies.jsonl", "--out", tmp_path / "out")
    assert code == 1 and "--log_samples" in printed and "delete" not in printed.lower()


def test_a_key_is_not_saved_again(command, tmp_path):
    folder = shutil.copytree(STORED / "format_1/run", tmp_path / "run")
    (path,) = folder.rglob("results_*.json")
    results = json.loads(path.read_text())
    results["config"]["model_args"] = "model=m,api_key=sk-mine"
    path.write_text(json.dumps(results))
    assert command("longcode", "rescore", folder, "--out", tmp_path / "saved/rescored")[0] == 0
    samples = {file.name[8:].rpartition("_")[0]: [json.loads(file.read_text())] for file in folder.rglob("*.jsonl")}
    save_run(results | {"samples": samples}, tmp_path / "saved/python")
    saved = [file.read_text() for file in (tmp_path / "saved").rglob("results_*.json")]
    assert len(saved) == 2 and all("api_key=" in text and "sk-mine" not in text for text in saved)


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize(("name", "tasks"), [("imports", "codeladder"), ("lexical", "codeladder,longcodeu")])
def test_a_published_baseline_has_the_scores_that_it_gets_today(command, tmp_path, name, tasks):
    command("longcode", "baseline", name, "--tasks", tasks, "--lengths", "8k", "--limit", 3, "--out", tmp_path)
    today = {key: doc["scores"] for key, doc in Run(tmp_path).docs.items()}
    runs = read_runs(Path(f"published:{name}"))
    published = {record.id: record.scores for run in runs for records in run.records.values() for record in records}
    assert len(today) >= 12 and all(published[key] == pytest.approx(scores) for key, scores in today.items())


def test_an_unknown_published_name_lists_the_others(command, tmp_path):
    code, printed = command("longcode", "share", "published:gpt", "--out", tmp_path / "scores.json")
    assert code == 1 and "imports, leftovers" in printed
