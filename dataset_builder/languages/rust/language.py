"""Rust, as the builder's registry holds it."""

from __future__ import annotations

from dataset_builder.analysis.language import BuilderLanguage, CallRules
from dataset_builder.languages.rust.files import RustFiles
from dataset_builder.languages.rust.outline import rust_outline
from dataset_builder.languages.rust.server import RustServer
from dataset_builder.languages.rust.syntax import parse
from dataset_builder.languages.rust.targets import TargetFinder
from lm_eval_longcode.languages import rust

_STANDARD = {"new", "clone", "drop", "fmt", "from", "into", "iter", "len", "is_empty", "map", "next", "push", "insert"}

RUST = BuilderLanguage(
    name="rust",
    dialects=(rust.RUST,),
    parse=parse,
    outline=rust_outline,
    files=RustFiles(),
    server=RustServer(),
    calls=CallRules(builtin_names=frozenset(_STANDARD), find_targets=TargetFinder),
)
