"""A cached stage depends on all the code and configuration that decide it, and on no more."""

import shutil

import pytest

from dataset_builder import caching as fingerprint
from dataset_builder.analysis import resolver
from dataset_builder.analysis.language import CodeTree
from dataset_builder.languages import BUILDER_LANGUAGES


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Appends to a module, in a copy of our code that the hashes are taken from."""
    for name, folder in list(fingerprint._PACKAGES.items()):
        shutil.copytree(folder, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", "*.xz"))
        monkeypatch.setitem(fingerprint._PACKAGES, name, tmp_path / name)

    def forget():
        fingerprint._syntax.cache_clear()
        fingerprint._code.cache_clear()

    def append(path, text="\nCHANGED = 1\n"):
        with (tmp_path / path).open("a") as file:
            file.write(text)
        forget()

    yield append
    forget()


def definitions_key(config=None):
    texts = {"a.ts": 'import { f } from "@/b";\nf();\n', "src/b.ts": "export function f() {}\n"}
    tree = CodeTree(BUILDER_LANGUAGES["typescript"], texts, config or {})
    return resolver._job(tree, [("a.ts", site) for site in tree.outlines["a.ts"].sites]).stage._path


def test_definitions_depend_on_the_servers_code_and_the_projects_aliases_alone(edit):
    before = definitions_key()
    for path in ("suites/graphcode/questions.py", "analysis/graph.py", "languages/python/server.py"):
        edit(f"dataset_builder/{path}")
    edit("dataset_builder/analysis/definitions.py", "\n# A comment.\n")
    assert definitions_key() == definitions_key({"tsconfig.json": '{"compilerOptions": {"strict": false}}'}) == before
    assert definitions_key({"tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["src/*"]}}}'}) != before
    edit("dataset_builder/languages/typescript/server.py")
    assert definitions_key() != before


def test_a_suites_samples_depend_on_all_that_it_imports_and_on_no_other_suite(edit):
    before = fingerprint.closure_hash("dataset_builder.suites.graphcode")
    edit("dataset_builder/suites/longcodeu/composer.py")
    edit("lm_eval_longcode/report/__init__.py")
    assert fingerprint.closure_hash("dataset_builder.suites.graphcode") == before
    edit("lm_eval_longcode/suites/graphcode/wording.py")
    assert fingerprint.closure_hash("dataset_builder.suites.graphcode") != before


def test_a_model_in_a_folder_is_another_once_its_files_change(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{}")
    before = fingerprint.model_hash(str(tmp_path))
    assert fingerprint.model_hash(str(tmp_path)) == before
    (tmp_path / "tokenizer.json").write_text('{"model": 1}')
    assert fingerprint.model_hash(str(tmp_path)) != before
