"""Cached calls depend on all the code and configuration that decide them, and on no more."""

import inspect

import pytest

from dataset_builder import caching
from dataset_builder.analysis import resolver
from dataset_builder.analysis.language import CodeTree
from dataset_builder.languages import BUILDER_LANGUAGES


def definitions_key(config=None):
    texts = {"a.ts": 'import { f } from "@/b";\nf();\n', "src/b.ts": "export function f() {}\n"}
    tree = CodeTree(BUILDER_LANGUAGES["typescript"], texts, config or {})
    return resolver._job(tree, [("a.ts", site) for site in tree.outlines["a.ts"].sites]).stage._path


@pytest.fixture
def edit(monkeypatch):
    """Appends to a module's text, as the hashes read it."""
    added, getsource = {}, inspect.getsource
    monkeypatch.setattr(inspect, "getsource", lambda module: getsource(module) + added.get(module.__name__, ""))

    def append(module, text="\nCHANGED = 1\n"):
        added[f"dataset_builder.{module}"] = text
        caching.module_hash.cache_clear()

    yield append
    caching.module_hash.cache_clear()


def test_definitions_depend_on_the_servers_code_and_the_projects_aliases_alone(edit):
    before = definitions_key()
    edit("analysis.graph")
    edit("languages.python.server")
    edit("analysis.definitions", "\n# A comment.\n")
    assert definitions_key() == definitions_key({"tsconfig.json": '{"compilerOptions": {"strict": false}}'}) == before
    assert definitions_key({"tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["src/*"]}}}'}) != before
    edit("languages.typescript.server")
    assert definitions_key() != before


def test_a_model_in_a_folder_is_another_once_its_files_change(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{}")
    before = caching.model_hash(str(tmp_path))
    assert caching.model_hash(str(tmp_path)) == before
    (tmp_path / "tokenizer.json").write_text('{"model": 1}')
    assert caching.model_hash(str(tmp_path)) != before
