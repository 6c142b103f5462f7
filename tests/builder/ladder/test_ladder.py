"""CodeLadder through the whole path: build, audit, export, run, and the commands around a run."""

import json
import os
import re
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

from dataset_builder.publish import export
from dataset_builder.suites.codeladder.audit import check_names
from lm_eval_longcode import metric
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.tokens import load_tokenizer
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.datasets.recipe import Recipe
from tests.support.ladder_projects import ladder_projects
from tests.support.model_server import SMALL_MODEL, ModelServer, first_prompt, oracle, samples_of
from tests.support.runs import Run, build_with_empty_cache

pytestmark = [pytest.mark.slow, pytest.mark.network]

KINDS = ("find", "callers", "callees", "flow")
OPTIONS = ["--tasks", "codeladder", "--samples", "5", "--lengths", "8k,16k,64k", "--name", "rungs"]


def build(root, hash_seed):
    arguments = [*ladder_projects(root / "sources"), "--out", root / "rungs", *OPTIONS]
    (root / "printed.txt").write_text(build_with_empty_cache(root, hash_seed, *arguments))
    return root / "rungs"


@pytest.fixture(scope="session")
def rungs(shared):
    with FileLock(shared / "rungs.lock"):
        return shared / "ladder/rungs" if (shared / "ladder/printed.txt").exists() else build(shared / "ladder", "1")


@pytest.fixture(scope="module")
def exported(rungs, tmp_path_factory):
    out = tmp_path_factory.mktemp("rungs") / "export"
    export(open_dataset(str(rungs)), out)
    return out


def test_another_hash_seed_gives_the_same_bytes(rungs, tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    (tmp_path / "cache").symlink_to(rungs.parent / "cache")  # The toy recipe shows that the servers repeat.
    assert contents(build(tmp_path, "2")) == contents(rungs)


def test_each_language_gives_the_lengths_that_it_can_fill_and_passes_the_audit(rungs, command):
    samples, encode = samples_of(KINDS, None, rungs), load_tokenizer(SMALL_MODEL)
    cells = {(sample.entry.language, sample.entry.length) for sample in samples}
    assert cells == {("python", "8k"), ("python", "16k"), ("typescript", "8k")}
    assert {(s.entry.kind, s.entry.language) for s in samples} == {
        (k, n) for k in KINDS for n in ("python", "typescript")
    }
    assert all(sample.entry.prompt_tokens == len(encode(sample.prompt)) for sample in samples)
    assert not any(name in sample.prompt for sample in samples for name in ("grind_grain", "bakeLoaf"))
    code, printed = command("longcode-builder", "audit", rungs)
    assert code == 0 and " 0 faults" in printed, printed


def test_a_longer_context_shows_all_that_a_shorter_one_showed_of_the_project(rungs):
    def own_lines(sample):
        own = [(path, text) for path, text in split_files(sample.context) if path.startswith(f"{sample.entry.repo}/")]
        return {(path, line) for path, text in own for line in text.splitlines() if line.strip() not in ("", "...")}

    shorter = {sample.entry.question_id: sample for sample in samples_of(KINDS, None, rungs, "8k")}
    longer = samples_of(KINDS, None, rungs, "16k")
    assert {sample.entry.repo for sample in longer} == {"mill", "farm"}
    assert all(own_lines(shorter[sample.entry.question_id]) <= own_lines(sample) for sample in longer)


def test_a_short_task_or_length_is_explained(rungs):
    printed = (rungs.parent / "printed.txt").read_text()
    found = len(samples_of(["find"], None, rungs, "8k"))
    assert re.search(rf"codeladder_find has {found} of 5 questions.* have a docstring", printed)
    assert "find: the function is trivial or too long" in printed
    assert re.search(
        r"16k lacks (\d+) of the \1 typescript questions.* needs about 14,046 tokens .* --lengths", printed
    )
    assert "16k lacks" not in "".join(line for line in printed.splitlines() if "python" in line)


def test_the_audit_finds_a_replaced_name_of_a_module(rungs):
    dataset = Recipe(rungs)
    assert list(check_names(dataset)) == []
    mill = next(project for project in dataset.table("ladder")["projects"] if project["source"] == "mill")
    mill["names"]["sys"] = "bakilo"
    assert [(fault.sample_id, fault.message.rpartition(": ")[2]) for fault in check_names(dataset)] == [("mill", "sys")]


def test_real_names_change_nothing_but_the_names(rungs, command, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGCODE_CACHE", str(rungs.parent / "cache"))
    sources = ladder_projects(tmp_path / "sources")
    assert (
        command("longcode-builder", "build", *sources, "--out", tmp_path / "real", *OPTIONS, "--names", "real")[0] == 0
    )
    real, replaced = (samples_of(KINDS, None, folder, "8k") for folder in (tmp_path / "real", rungs))
    assert any("bakery/src/oven.ts::bakeLoaf" in sample.gold for sample in real)

    def paths(samples):
        return [(s.entry.question_id, sorted(name.partition("::")[0] for name in s.gold)) for s in samples]

    assert paths(real) == paths(replaced)


def test_an_export_holds_each_context_once_and_loads_with_plain_datasets(rungs, exported, tmp_path):
    samples = samples_of(KINDS, None, rungs)
    assert samples_of(KINDS, None, exported) == samples and "code was altered" in (exported / "README.md").read_text()
    script = (
        "import datasets, json, sys\nsys.modules['lm_eval_longcode'] = None\n"
        f"print(json.dumps([list(datasets.load_dataset({str(exported)!r}, name)['test']) for name in sys.argv[1:]]))"
    )
    env = os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"}
    contexts, rows = json.loads(
        subprocess.check_output([sys.executable, "-c", script, "contexts", "codeladder_flow"], env=env)
    )
    texts = {row["context_id"]: row["text"] for row in contexts}
    assert len(contexts) == len({sample.entry.context_id for sample in samples}) < len(samples)
    assert [texts[row["context_id"]] + row["question"] for row in rows] == [
        s.prompt for s in samples if s.entry.kind == "flow"
    ]


def rewrite(folder, config, change):
    (file,) = (folder / config).iterdir()
    table = pq.read_table(file)
    rows = table.to_pylist()
    change(rows)
    pq.write_table(pa.Table.from_pylist(rows, table.schema), file)


def ladder_of(rows):
    return next(row for row in rows if row["length"] == "16k")


def unlink_gold(rows):
    row = ladder_of(rows)
    row["question"] = row["question"].replace(row["anchor"]["text"], row["gold"][-1])


def pad_the_shortest(rows):
    for row in rows:
        if row["context_id"].startswith("8k"):
            row["text"] = row["text"].replace("```python\n", f"```python\nPADDING = '{'x' * 9000}'\n")


@pytest.mark.parametrize(
    ("config", "plant", "message"),
    [
        ("contexts", lambda rows: rows[0].update(text=rows[0]["text"][:-3] + "(:\n```"), "does not parse"),
        ("contexts", lambda rows: rows[0].update(text=rows[0]["text"][:-3] + "# note\n```"), "has a comment"),
        ("contexts", pad_the_shortest, "the text of its own project shrinks"),
        ("codeladder_callers", lambda rows: rows[0]["gold"].append("mill/day.py::ghost"), "is not defined"),
        ("codeladder_callees", unlink_gold, "no call links"),
        ("codeladder_flow", lambda rows: ladder_of(rows)["gold"].pop(), "gold or depth bin is not that of"),
        ("codeladder_find", lambda rows: rows[0].update(depth=(rows[0]["depth"] + 0.4) % 1), "is not its depth"),
        ("codeladder_find", lambda rows: rows[0].update(prompt_tokens=5000), "outside its length"),
    ],
)
def test_the_audit_finds_a_planted_fault(exported, tmp_path, command, config, plant, message):
    rewrite(shutil.copytree(exported, tmp_path / "export"), config, plant)
    code, printed = command("longcode-builder", "audit", tmp_path / "export")
    assert code == 1 and message in printed


def test_a_run_and_the_commands_around_it(rungs, lm_eval, command, tmp_path):
    samples = samples_of(KINDS, None, rungs)
    right, options = oracle(samples), {"dataset": str(rungs), "lengths": "8k,16k,1m"}
    wrong = next(sample for sample in samples if (sample.entry.kind, sample.entry.length) == ("find", "16k"))
    others = [
        s.gold[0] for s in samples if s.entry.context_id == wrong.entry.context_id and s.gold[0] not in wrong.gold
    ]
    guess = f"<answer>{json.dumps([others[0], 'mill/day.py::ghost'])}</answer>"
    with ModelServer(lambda payload: guess if first_prompt(payload) == wrong.prompt else right(payload)) as server:
        run = lm_eval("--tasks", "codeladder", "--metadata", json.dumps(options), *server.args())
        assert {payload["max_tokens"] for payload in server.payloads} == {1024}
        server.answer, server.payloads = lambda payload: "", []
        lm_eval("--tasks", "codeladder", "--metadata", json.dumps(options | {"context": "none"}), *server.args())
    assert not any("File: " in first_prompt(payload) for payload in server.payloads)
    keys = {
        key.removesuffix(",none") for key in run.results["codeladder"] if key.endswith(",none") and "stderr" not in key
    }
    assert keys == {
        "f1",
        "exact_match",
        "f1_0008k",
        "f1_0016k",
        "score",
        "f1_python",
        "f1_typescript",
        "coverage",
        "unparsed",
    }
    assert [run.value("codeladder", key) for key in ("f1_0008k", "f1_typescript", "coverage")] == [1, 1, 1]
    assert run.value("codeladder_find", "f1_0016k") < 1
    assert run.docs[wrong.entry.id]["real_items"] == [others[0]]

    assert command("longcode", "rescore", run.folder, "--out", tmp_path / "again")[0] == 0
    assert Run(tmp_path / "again").outcomes() == run.outcomes()
    for name in ("lexical", "same_file", "everything"):
        assert command("longcode", "baseline", name, "--dataset", rungs, "--out", tmp_path / name)[0] == 0
        assert 0 < Run(tmp_path / name).value("codeladder", "f1") < 1
    code, printed = command("longcode", "report", run.folder, tmp_path / "lexical", "--out", tmp_path / "report")
    assert code == 0 and "CodeLadder on rungs" in printed
    code, printed = command("longcode", "plan", "--dataset", rungs, "--template-tokens", 0)
    assert code == 0 and f"{sum(sample.entry.prompt_tokens for sample in samples):,}" in printed
    assert "samples are ready" in command("longcode", "fetch", "--dataset", rungs)[1]


def test_the_evaluate_module(rungs):
    import evaluate

    first, second = samples_of(["callers"], 2, rungs, "8k")
    found = evaluate.load(metric.PATH).compute(
        predictions=[first.reference, ""], references=[first.gold, second.gold], task="codeladder_callers"
    )
    assert found["scores"] == [1, 0] and open_dataset(str(rungs)).info.prompt_version == "3"
