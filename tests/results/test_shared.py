"""`longcode share`, and the files of scores that it writes."""

import json
import lzma
import shutil
import tracemalloc
from pathlib import Path

import pytest

from lm_eval_longcode import save_run
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results import sharing
from lm_eval_longcode.results.folders import read_runs, read_together
from lm_eval_longcode.results.headline import headlines_of
from lm_eval_longcode.suites import KINDS
from tests.support import STORED
from tests.support.model_server import ModelServer
from tests.support.runs import Run, scripted_records, write_model_run


def sentences(runs):
    return [(found.sentence("m"), [f.text for f in found.findings]) for run in runs for found in headlines_of(run)]


def identities(runs):
    return [run.settings(task).identity for run in runs for task in run.records]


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
    names = [name for name in own if any(word in name for word in ("main", "length", "rank", "paired"))]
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


@pytest.mark.slow
def test_no_text_key_or_address_is_shared(command, lm_eval, tmp_path):
    recipe = STORED / "format_1/recipe"
    with ModelServer(lambda payload: "a reply of the test") as server:
        settings = ["--metadata", json.dumps({"dataset": str(recipe)}), "--system_instruction", "a private order"]
        settings += [
            "--gen_kwargs",
            json.dumps({"top_p": 0.5, "fallbacks": [{"api_key": "sk-mine"}], "user": "private"}),
        ]
        model = server.args("api_key=sk-mine,tenant=private")
        run = lm_eval("--tasks", "longcodeu_dra_t1,graphcode_upstream_1hop", *model, *settings)
    command("longcode", "share", run.folder, "--out", tmp_path / "scores.json")
    text = (tmp_path / "scores.json").read_text()
    gold = [json.dumps(item) for doc in run.docs.values() for item in doc["gold"]]
    assert not [word for word in ("a reply", "private", "sk-mine", "127.0.0.1", str(recipe), *gold) if word in text]
    (stored,) = json.loads(text)["runs"]
    assert stored["results"]["config"]["model_args"] == {"model": "m"}
    assert read_runs(tmp_path / "scores.json")[0].settings("longcodeu_dra_t1").facts["sent"]["top_p"] == 0.5
    assert identities(read_runs(tmp_path / "scores.json")) == identities(read_runs(run.folder))
    scores = {key: sample["scores"] for of_task in stored["samples"].values() for key, sample in of_task.items()}
    assert scores == {key: doc["scores"] for key, doc in run.docs.items()}


@pytest.mark.parametrize("older", sorted(STORED.glob("*/*run")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_older_runs_can_be_shared(command, tmp_path, older):
    assert command("longcode", "share", older, "--out", tmp_path / "scores.json")[0] == 0
    shared, own = read_runs(tmp_path / "scores.json"), read_runs(older)
    assert sentences(shared) == sentences(own) and identities(shared) == identities(own)


@pytest.mark.parametrize("older", ["chat_run", "chat_scores.json"])
def test_what_an_earlier_release_let_through_goes_no_further(command, tmp_path, older):
    """Its files hold a nested key, a gateway's token and a function's global, and its run an error that quotes code."""
    path = STORED / "format_3" / older
    stored = "".join(file.read_text() for file in [path, *path.rglob("*")] if file.is_file())
    assert all(f"made-up-{word}" in stored for word in ("key", "token", "global"))
    assert command("longcode", "share", path, "--out", tmp_path / "scores.json")[0] == 0
    runs = read_runs(path)
    settings = [vars(run.settings(task)) for run in runs for task in run.records]
    assert "made-up" not in (tmp_path / "scores.json").read_text() + repr(settings) + repr(sentences(runs))
    assert "prompt ef4a0c" in [part["condition"] for part in settings]  # as that release named it


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":2', '"version":3', "Upgrade"),
        ('"score":0.0', '"score":7.0', "cannot be a sample"),
        ('"scores":{', '"scores":{"f1":"high","_":[],', "edited or damaged"),
        ('"kind":"flow"', '"kind":"find"', "cannot be a sample"),
        ('"dataset_hash"', '"hash"', "edited or damaged"),
        ('"context":"full"', '"context":"dream"', "Wrong context"),
        ('"language":"python"', '"language":"cobol"', "cannot be a sample"),
        ('"length":"8k"', '"length":"9k"', "cannot be a sample"),
        ('"scores":{"score"', '"scores":{"mark"', "edited or damaged"),
        ('"temperature":0.0,', '"temperature":"warm",', "edited or damaged"),
        ('"effective":60', '"effective":61', "lost or gained"),
        ('"max_gen_toks":1024', f'"max_gen_toks":{10**30}', "edited or damaged"),
        ('"recall":0.0', '"recall":1e308', "edited or damaged"),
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


def test_a_field_that_is_never_shared_is_not_read(command, runs, tmp_path):
    path = tmp_path / "scores.json"
    command("longcode", "share", runs[0], "--out", path)
    clean = read_runs(path)[0].records
    path.write_text(path.read_text().replace('"kind":', '"transcript":[{}],"reply":"x","kind":'))
    assert read_runs(path)[0].records == clean


def test_a_file_without_the_harnesss_config_still_opens(tmp_path):
    content = json.loads((STORED / "format_3/scores.json").read_text())
    content["runs"][0]["results"]["config"] = None
    (tmp_path / "scores.json").write_text(json.dumps(content))
    assert sentences(read_runs(tmp_path / "scores.json")) == sentences(read_runs(STORED / "format_3/scores.json"))


@pytest.mark.parametrize("megabytes", [19, 60])
def test_a_small_file_that_unpacks_to_much_is_refused_in_little_memory(tmp_path, megabytes):
    block = lzma.compress(b"[]," * 333_333)  # Packed streams can be joined.
    (tmp_path / "scores.json.xz").write_bytes(lzma.compress(b"[") + block * megabytes + lzma.compress(b"[]]"))
    tracemalloc.start()
    with pytest.raises(LongcodeError, match="holds too much"):
        read_runs(tmp_path / "scores.json.xz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_a_published_name_gives_the_dataset_of_the_users_run(command, tmp_path, monkeypatch):
    def written(folder, name):
        records = scripted_records(["find"], 1, lambda number, step: 1)
        return write_model_run(tmp_path / folder, folder, records, dataset_name=name, dataset_hash=f"hash of {name}")

    default = KINDS["find"].suite.default_dataset
    command("longcode", "share", written("a", "older"), written("b", default), "--out", tmp_path / "both.json.xz")
    monkeypatch.setattr(sharing, "_PUBLISHED_FOLDER", tmp_path)
    for own, given in [([], "b"), ([written("c", "older")], "a"), ([written("d", "mine")], "b")]:
        found = read_together([Path("published:both"), *own])
        assert [run.results["model_name"] for path, run in found if path not in own] == [given]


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
    runs = [run for path, run in read_together([Path(f"published:{name}"), tmp_path]) if path != tmp_path]
    published = {record.id: record.scores for run in runs for records in run.records.values() for record in records}
    assert len(today) >= 12 and all(published[key] == pytest.approx(scores) for key, scores in today.items())


def test_an_unknown_published_name_lists_the_others(command, tmp_path):
    code, printed = command("longcode", "share", "published:gpt", "--out", tmp_path / "scores.json")
    assert code == 1 and "imports, leftovers" in printed
