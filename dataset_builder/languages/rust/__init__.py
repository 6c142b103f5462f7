"""Rust, which rust-analyzer resolves: which files are a project's own code, and how its calls are judged."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dataset_builder.analysis.language import BuilderLanguage, CallRules, FileRules
from dataset_builder.languages.rust.crates import MANIFEST, find_crates
from dataset_builder.languages.rust.outline import rust_outline
from dataset_builder.languages.rust.server import RustServer
from dataset_builder.languages.rust.syntax import is_test, parse
from dataset_builder.languages.rust.targets import TargetFinder
from lm_eval_longcode.languages import rust

_TEST_FILE = re.compile(r"(\w+_)?tests\.rs")


class RustFiles(FileRules):
    config_names = (MANIFEST,)
    has_src_layout = False  # A workspace's other crates stand beside its top `src`.

    def path_fault(self, path: str, in_package: bool) -> str | None:
        *folders, name = path.split("/")
        outer_folders = folders[: folders.index("src")] if "src" in folders else folders
        if "target" in outer_folders:
            return "generated"
        if {"benches", "fuzz_targets", "xtask"}.intersection(outer_folders):
            return "example or tooling"
        if name == "build.rs" and "src" not in folders:
            return "example or tooling"
        return "test" if _TEST_FILE.fullmatch(name) else None

    def test_files(self, texts: Mapping[str, str]) -> set[str]:
        modules = [module for crate in find_crates(texts, {}) for module in crate.modules]
        used = {m.path for m in modules if not any(declaration.is_test for _, declaration in m.declarations())}
        marked = [path for path in used if "#![cfg(" in texts[path]]
        return (texts.keys() - used) | {path for path in marked if is_test(parse(path, texts[path].encode()), [])}


_STANDARD = {"new", "clone", "drop", "fmt", "from", "into", "iter", "len", "is_empty", "map", "next", "push", "insert"}

RUST = BuilderLanguage(
    name="rust",
    dialects=(rust.RUST,),
    parse=parse,
    outline=rust_outline,
    files=RustFiles(),
    server=RustServer(),
    calls=CallRules(
        builtin_names=frozenset(_STANDARD),
        is_implicit=lambda f: f.role == "special" and f.owner is not None,
        find_targets=TargetFinder,
    ),
)
