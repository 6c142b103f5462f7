"""A new kind and a new prompt version need no edit of the package, and change nothing for v1."""

import ast
import graphlib
import json
import lzma
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import grimp
import pytest

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.sample import Anchor, DatasetInfo, Sample
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.datasets.dataset import RECIPE, write_manifest
from lm_eval_longcode.datasets.recipe import dataset_hash
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.scoring.grading import grade_name_set
from lm_eval_longcode.scoring.names import format_answer
from lm_eval_longcode.suites import KINDS, Kind, Suite
from lm_eval_longcode.suites import version1 as v1
from lm_eval_longcode.suites.releases import PROMPT_VERSIONS, Rules, SuiteRules
from tests.support.golden import RECIPE as STORED_RECIPE
from tests.support.model_server import ModelServer, first_prompt, samples_of

PACKAGES = ("lm_eval_longcode", "dataset_builder")
SUMS = Suite("sums", "Sums", default_dataset="v1", main_key="f1", other_keys=("exact_match",), length_digits=3)
SPELL = Kind("spell", SUMS, "spell", "names", format_answer, grade_name_set)


class SumsRenderer:
    def __init__(self, rows, open_files):
        self.context = rows["sums"]

    def sources_of(self, entry):
        return []

    def render(self, entry, row):
        gold = (row["word"],)
        return Sample(entry, "Sums: ", self.context, f" Spell {row['sum']}.", Anchor(), gold, (), format_answer(gold))


def second_version():
    """Has the new kind, and GraphCode with another reminder and one tool less."""
    agent = v1.GRAPHCODE_RULES.wording.agent
    agent = replace(agent, tools=agent.tools[:2], reminder="Well?")
    suites = {
        "sums": SuiteRules(Wording(lambda repo: ""), SumsRenderer, None, budgets={"8k": 7, "256k": 7}),
        "graphcode": replace(v1.GRAPHCODE_RULES, wording=replace(v1.GRAPHCODE_RULES.wording, agent=agent)),
    }
    return Rules("toy", FileFilter((".py", ".go")), suites)


@pytest.fixture
def toy_dataset(tmp_path):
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
    write_manifest(
        folder / "recipe.json", RECIPE, DatasetInfo("second", dataset_hash(data), "toy", stored.info.sources)
    )
    KINDS.register(SPELL)
    PROMPT_VERSIONS.register(second_version())
    yield folder
    KINDS.unregister("spell")
    PROMPT_VERSIONS.unregister("toy")


def test_a_toy_kind_and_a_second_prompt_version_run_beside_v1(toy_dataset, lm_eval, command, tmp_path):
    base = f"include: {command('longcode', 'path')[1].strip()}/_base_yaml\n"
    metadata = json.dumps({"dataset": str(toy_dataset), "lengths": "all", "max_turns": 3})
    for task, asked in (("sums_spell", "sums_spell"), ("second_graph", "graphcode_upstream_1hop")):
        (tmp_path / f"{task}.yaml").write_text(f"{base}task: {task}\ndataset_name: {asked}\nmetadata: {metadata}\n")
    (released,) = samples_of(["upstream_1hop"], 1)
    search = '<tool_call>{"name": "search_in_file", "arguments": {"path": "gone.py", "pattern": "x"}}</tool_call>'

    def answer(payload):
        if first_prompt(payload).startswith("Sums: 1 + 1 = 2. Spell"):
            return '<answer>["two"]</answer>'
        return ["Hm.", search, released.reference][len(payload["messages"]) // 2]

    with ModelServer(answer) as server:
        tasks = ["--tasks", "sums_spell,second_graph,graphcode_upstream_1hop", "--include_path", tmp_path]
        run = lm_eval(*tasks, "--samples", '{"graphcode_upstream_1hop": [0]}', *server.args())
    assert [run.value("sums_spell", key) for key in ("f1", "f1_008k", "f1_256k")] == [0.5, 1, 0]
    assert [run.facts(task)["prompt_version"] for task in ("second_graph", "graphcode_upstream_1hop")] == ["toy", "1"]
    (second,) = (doc for doc in run.docs.values() if doc["turns"] and doc["id"] != released.entry.id)
    assert second["transcript"][2]["content"] == "Well?" and "There is no tool" in second["transcript"][4]["content"]
    transcript = run.docs[released.entry.id]["transcript"]
    assert transcript[0]["content"] == released.prompt and transcript[2]["content"].startswith("Your reply had neither")
    assert "There is no file gone.py" in transcript[4]["content"] and run.value("graphcode_upstream_1hop", "f1") == 1
    code, printed = command("longcode", "report", run.folder, "--out", tmp_path / "report")
    assert code == 0 and "Sums on second" in printed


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
    tags = list({rules.files: rules.files.cache_tag for rules in (*PROMPT_VERSIONS, second_version())}.values())
    assert tags[0] == "" and len(set(tags)) == len(tags) == 3
    assert not v1.RULES.files.accepts("src/lib.rs")


def test_no_two_classes_share_a_name():
    files = [path for package in PACKAGES for path in (Path(__file__).parents[1] / package).rglob("*.py")]
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_bytes())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, number in names.items() if number > 1] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 100
