"""A new suite needs no edit of the package, and the modules import each other in no circle."""

import graphlib
import json
import lzma
import shutil
from dataclasses import replace

import grimp
import pytest

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.sample import Anchor, DatasetInfo, Sample
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.datasets.dataset import RECIPE, write_manifest
from lm_eval_longcode.datasets.recipe import dataset_hash
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.scoring.grading import grade_name_set
from lm_eval_longcode.scoring.names import format_answer
from lm_eval_longcode.suites import KINDS, Kind, Suite
from lm_eval_longcode.suites.releases import NEWEST, PROMPT_VERSIONS, STORED_FORMS
from lm_eval_longcode.suites.stored import ExportRow, StoredForm
from tests.support.golden import RECIPE as STORED_RECIPE
from tests.support.model_server import ModelServer, first_prompt

PACKAGES = ("lm_eval_longcode", "dataset_builder")


class OutsideSuite(Suite):
    default_dataset, default_lengths = "v1", ("8k",)


SUMS = OutsideSuite(
    "sums",
    "Sums",
    main_key="f1",
    other_keys=("exact_match",),
    length_digits=3,
    wording=Wording(lambda repo: ""),
    budgets={"8k": 7, "256k": 7},
)
SPELL = Kind("spell", SUMS, "spell", "names", format_answer, grade_name_set)


class SumsRenderer:
    def __init__(self, rows, open_files):
        self.context = rows["sums"]

    def sources_of(self, entry):
        return []

    def render(self, entry, row):
        gold = (row["word"],)
        return Sample(entry, "Sums: ", self.context, f" Spell {row['sum']}.", Anchor(), gold, (), format_answer(gold))


@pytest.fixture
def toy_dataset(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED_RECIPE, tmp_path / "second")
    stored = open_dataset(str(STORED_RECIPE))
    rows = json.loads(lzma.decompress((folder / "rows.json.xz").read_bytes()))
    entry = {"kind": "spell", "repo": "none", "language": "python", "context_id": "c", "max_gen_toks": 7}
    rows["sums"] = "1 + 1 = 2."
    rows["samples"] += [
        entry | {"id": "a", "length": "8k", "sum": "1 + 1", "word": "two"},
        entry | {"id": "b", "length": "256k", "sum": "1 + 2", "word": "three"},
    ]
    data = json.dumps(rows).encode()
    (folder / "rows.json.xz").write_bytes(lzma.compress(data))
    write_manifest(folder / "recipe.json", RECIPE, DatasetInfo("second", dataset_hash(data), "3", stored.info.sources))
    KINDS.register(SPELL)
    monkeypatch.setitem(STORED_FORMS, "sums", StoredForm(SumsRenderer, ExportRow))
    yield folder
    KINDS.unregister("spell")


def test_a_suite_from_outside_is_run_and_reported(toy_dataset, lm_eval, command, tmp_path):
    base = f"include: {command('longcode', 'path')[1].strip()}/_base_yaml\n"
    metadata = json.dumps({"dataset": str(toy_dataset), "lengths": "all"})
    (tmp_path / "sums.yaml").write_text(f"{base}task: sums_spell\ndataset_name: sums_spell\nmetadata: {metadata}\n")
    with ModelServer(lambda payload: '<answer>["two"]</answer>') as server:
        run = lm_eval("--tasks", "sums_spell", "--include_path", tmp_path, *server.args())
    assert [run.value("sums_spell", key) for key in ("f1", "f1_008k", "f1_256k")] == [0.5, 1, 0]
    assert all(first_prompt(payload).startswith("Sums: 1 + 1 = 2. Spell") for payload in server.payloads[-2:])
    assert command("longcode", "report", run.folder, "--out", tmp_path / "report")[0] == 0
    assert "Sums" in (tmp_path / "report/headline.txt").read_text()


@pytest.mark.parametrize("registry", [KINDS, LANGUAGES, PROMPT_VERSIONS])
def test_an_unknown_name_is_an_error_and_a_known_one_is_not_replaced(registry):
    with pytest.raises(LongcodeError, match=f"Unknown .* 'go'. Choose from: {registry.names()[0]}"):
        registry["go"]
    with pytest.raises(LongcodeError, match="already registered"):
        registry.register(next(iter(registry)))


def test_a_dataset_folder_with_a_releases_name_is_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "v1").mkdir()  # Such as a folder of results, which is no dataset.
    assert open_dataset("v1").info.hash == "20b1123a5c04c92a"
    shutil.copytree(STORED_RECIPE, tmp_path / "v1", dirs_exist_ok=True)
    with pytest.raises(LongcodeError, match=r"both a built-in release and a dataset.*\./v1"):
        open_dataset("v1")
    assert open_dataset("./v1").info == open_dataset(str(STORED_RECIPE)).info


def test_a_new_file_suffix_gets_a_cache_key_of_its_own():
    assert [version.files.cache_tag == "" for version in PROMPT_VERSIONS] == [True, False, False]
    assert replace(NEWEST.files, code_suffixes=(".go",)).cache_tag != NEWEST.files.cache_tag
    assert not PROMPT_VERSIONS["1"].files.accepts("src/lib.rs")


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100
