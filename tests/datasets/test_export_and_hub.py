"""A dataset is the same as a recipe, as an export, and after a round trip through the Hub."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

from lm_eval_longcode.core.hashing import is_full_id
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.datasets.subsets import quick_ids
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites.graphcode.suite import GRAPHCODE
from tests.support.hub import Hub
from tests.support.kinds import KINDS
from tests.support.model_server import ModelServer, first_prompt, samples_of
from tests.support.runs import Run, program

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def toy():
    return STORED / "format_1/recipe"


@pytest.fixture
def exported(toy, tmp_path, command):
    assert command("longcode-builder", "export", toy, "--out", tmp_path / "export")[0] == 0
    return tmp_path / "export"


def test_an_export_holds_the_same_samples(toy, exported):
    assert samples_of(KINDS, None, exported) == samples_of(KINDS, None, toy)
    assert open_dataset(str(exported)).info == open_dataset(str(toy)).info
    assert "free of charge" in (exported / "licences/orchard/LICENSE").read_text()
    assert all(word in (exported / "README.md").read_text() for word in ("model-labelled", "| MIT |", "2503.04359"))


@pytest.mark.parametrize("stored", ["format_1", "format_2", "format_3"])
def test_each_suite_survives_an_export_and_its_cards_lines_score_a_row(stored, tmp_path, command, monkeypatch, capsys):
    recipe = open_dataset(str(STORED / stored / "recipe"))
    assert command("longcode-builder", "export", STORED / stored / "recipe", "--out", tmp_path / "export")[0] == 0
    export, card = open_dataset(str(tmp_path / "export")), (tmp_path / "export/README.md").read_text()
    for kind in recipe.kinds():
        assert [export.load(entry) for entry in export.entries(kind)] == list(map(recipe.load, recipe.entries(kind)))
    tables = {path.parent.name: pq.read_table(path).to_pylist() for path in tmp_path.glob("export/*_*/*.parquet")}
    ids = [row["full_id"] for rows in tables.values() for row in rows]
    assert len(set(ids)) == len(ids) and all(map(is_full_id, ids))
    assert all(f"| `{name}` |" in card for task, rows in tables.items() for name in (task, *rows[0]))
    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=lambda _, task, split: tables[task]))
    scripts = re.findall(r"To score a reply:\n\n```python\n(.*?)```", card, re.DOTALL)
    for script in scripts:  # These are our own lines.
        exec(script, {})
        assert "'score': 1.0" in capsys.readouterr().out
    assert len(scripts) == {"format_1": 2, "format_2": 1, "format_3": 0}[stored]


def test_an_export_of_some_tasks_keeps_the_whole_datasets_quick_subset(toy, tmp_path, command):
    out = tmp_path / "export"
    assert command("longcode-builder", "export", toy, "--tasks", "graphcode_upstream_2hop", "--out", out)[0] == 0
    assert sorted(path.parent.name for path in out.glob("*/*.parquet")) == ["files", "graphcode_upstream_2hop"]
    assert quick_ids(open_dataset(str(out)), GRAPHCODE) == quick_ids(open_dataset(str(toy)), GRAPHCODE)
    code, printed = command("longcode-builder", "export", toy, "--tasks", "codeladder", "--out", out)
    assert code == 1 and "longcodeu_cu_p" in printed and (out / "files").exists()


def test_the_card_links_to_a_page_of_licences(exported):
    card = DatasetCard.load(exported / "README.md").data
    assert card.license == "other" and "| MIT |" in (exported / card.license_link).read_text()


@pytest.mark.slow
def test_plain_datasets_loads_an_export(toy, exported, tmp_path):
    script = (
        "import datasets, json, sys\nsys.modules['lm_eval_longcode'] = None\n"
        "names = 'longcodeu_dra_t2', 'graphcode_upstream_2hop', 'files'\n"
        f"print(json.dumps([datasets.load_dataset({str(exported)!r}, name)['test'][0] for name in names]))"
    )
    env = os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"}
    code, graph, file = json.loads(subprocess.check_output([sys.executable, "-c", script], env=env))
    sample, episode = samples_of(["dra_t2", "upstream_2hop"], 1, toy)
    assert (
        code["prompt"] == sample.prompt
        and code["prompt"][code["context_start"] : code["context_end"]] == sample.context
    )
    assert graph["gold"]["hop_1"] + graph["gold"]["hop_2"] == list(episode.gold) and graph["hop_depth"] == 2
    assert {"repo", "path", "text"} <= file.keys()


def builder(hub, folder, *arguments, **env):
    environment = os.environ | hub.environment(folder) | env
    done = subprocess.run([program("longcode-builder"), *arguments], env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_push_and_download_give_the_same_prompts_and_scores(toy, tmp_path, lm_eval):
    halves = {
        sample.prompt: sample.reference[: len(sample.reference) * 2 // 3] for sample in samples_of(KINDS, None, toy)
    }
    with Hub() as hub, ModelServer(lambda payload: halves[first_prompt(payload)]) as server:
        code, printed = builder(hub, tmp_path, "push", toy, "lab/toy")
        assert code == 0 and hub.repos["lab/toy"]["private"], printed
        pinned = hub.files("lab/toy")[0]
        hub.add("lab/toy", {"longcode.json": b"a later commit"})
        arguments = ["--tasks", "longcodeu,graphcode", *server.args(), "--metadata"]
        local = lm_eval(*arguments, json.dumps({"dataset": str(toy)}))
        options = json.dumps({"dataset": "lab/toy", "dataset_revision": pinned})
        command = [program("lm_eval"), *arguments, options, "--log_samples", "--output_path", tmp_path / "hub"]
        subprocess.run(command, env=os.environ | hub.environment(tmp_path), check=True, capture_output=True)
    remote = Run(tmp_path / "hub")
    assert remote.docs == local.docs and 0 < remote.value("longcodeu", "score") < 1
    assert remote.facts("longcodeu_ldu")["dataset_hash"] == local.facts("longcodeu_ldu")["dataset_hash"]


@pytest.mark.slow
def test_plain_datasets_loads_what_was_pushed(toy, tmp_path):
    # Given a commit, `datasets` asks the Hub alone, and not its dataset viewer too.
    script = (
        "import datasets, json, sys;"
        "rows = datasets.load_dataset('lab/toy', 'longcodeu_dra_t2', split='test', revision=sys.argv[1]);"
        "print(json.dumps(list(rows['prompt'])))"
    )
    with Hub() as hub:
        assert builder(hub, tmp_path, "push", toy, "lab/toy", "--public")[0] == 0
        command, env = [sys.executable, "-c", script, hub.files("lab/toy")[0]], os.environ | hub.environment(tmp_path)
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout) == [sample.prompt for sample in samples_of(["dra_t2"], None, toy)] != []


@pytest.mark.slow
def test_push_uploads_nothing_unless_it_should(toy, tmp_path):
    with Hub() as hub:
        hub.add("lab/open", {})
        hub.add("lab/other", {"train.csv": b"1"}, private=True)
        for arguments, env, wanted, message in (
            (["lab/new", "--dry-run"], {"HF_TOKEN": ""}, 0, "longcodeu_ldu/test-00000-of-00001.parquet"),
            (["lab/new"], {"HF_TOKEN": ""}, 1, "No Hugging Face token"),
            (["lab/new"], {"HF_TOKEN": "wrong"}, 1, "that the token may write"),
            (["lab/open"], {}, 1, "exists and is public"),
            (["lab/other"], {}, 1, "holds other data"),
        ):
            code, printed = builder(hub, tmp_path, "push", toy, *arguments, **env)
            assert code == wanted and message in printed, printed
        assert hub.blobs == {} and "lab/new" not in hub.repos
        assert (
            builder(hub, tmp_path, "push", toy, "lab/new", "--public")[0] == 0 and not hub.repos["lab/new"]["private"]
        )


@pytest.mark.parametrize(
    ("form", "pattern", "damage", "message"),
    [
        ("recipe", "rows.json.xz", lambda data: data[:99], "damaged"),
        ("recipe", "snapshots/*", lambda data: data[:99], "damaged"),
        ("recipe", "recipe.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 9'), "Upgrade"),
        ("export", "longcodeu_cu_p/*", lambda data: data[:-99], "damaged"),
        ("export", "longcode.json", lambda data: data[:99], "damaged"),
    ],
)
def test_a_damaged_dataset_is_refused(toy, exported, tmp_path, form, pattern, damage, message):
    folder = shutil.copytree(toy if form == "recipe" else exported, tmp_path / "copy")
    for path in folder.glob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(LongcodeError, match=message):
        samples_of(["cu_p"], None, folder)
