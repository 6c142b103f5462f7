"""A name of a library, a module or a hook is never replaced, even if the project has a function of that name."""

import pytest

from dataset_builder.analysis.language import CodeTree
from dataset_builder.excerpts.corpus import LadderCorpus
from dataset_builder.excerpts.renaming import foreign_names, replaceable_names
from dataset_builder.languages import BUILDER_LANGUAGES
from tests.support.ladder_projects import resolve_at_once
from tests.support.rust import needs_rust_analyzer

PYTHON = {
    "shop/__init__.py": 'from .till import own_sum\n__all__ = ["own_sum"]\n',
    "shop/types.py": "",
    "shop/uses.py": """\
import xml.dom.minidom
from urllib.parse import urljoin
from importlib.metadata import *
from IPython import display
from vendor.types import convert
from vendor.types import render
from shop.till import own_total, load_rows as read_rows
import importlib
plugin = importlib.import_module("yaml")
""",
    "shop/till.py": """\
from vendor import Widget, hookimpl
def parse(): pass
def dom(): pass
def metadata(): pass
def display(): pass
def convert(): pass
def yaml(): pass
def load_rows(): pass
def pytest_configure(): pass
@hookimpl
def register_commands(): pass
def own_sum(): pass
def own_total(): pass
class Stream:
    def readline(self): pass
    def _repr_html_(self): pass
    def render(self): pass
    def own_method(self): pass
class Mixin:
    def on_mount(self): pass
class Button(Mixin, Widget): pass
""",
}
TYPESCRIPT = {
    "src/uses.ts": """\
import debug from "debug";
import { resolve } from "node:path";
import "lodash/cloneDeep";
export { stringify } from "yaml";
export { ownSum } from "./till";
export { loadRows as readRows } from "./till";
import { ownTotal } from "./till";
const lazy = import("date-fns/addDays");
""",
    "src/till.ts": """\
export function debug() {}
export function resolve() {}
export function cloneDeep() {}
export function stringify() {}
export function addDays() {}
export function loadRows() {}
export function ownSum() {}
export default function ownDefault() {}
export function ownTotal() {
  return new ReadableStream({ pull() {} }).pipeTo(sink({ onChunk() {} }));
}
export class Money {
  toJSON() {}
  transform() {}
  ownMethod() {}
}
""",
}
RUST = {
    "src/lib.rs": """\
mod till;
use base64::engine;
use rayon::prelude::*;
use serde_json::to_writer;
use crate::till::own_sum;
""",
    "src/till.rs": """\
pub fn base64() -> u8 { 1 }
pub fn engine() -> u8 { 1 }
pub fn prelude() -> u8 { 1 }
pub fn to_writer() -> u8 { 1 }
pub fn own_sum() -> u8 { 1 }
pub struct Money;
#[pymethods]
impl Money {
    fn __repr__(&self) {}
    fn own_method(&self) {}
}
""",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "files"),
    [("python", PYTHON), ("typescript", TYPESCRIPT), pytest.param("rust", RUST, marks=needs_rust_analyzer)],
    ids=["python", "typescript", "rust"],
)
def test_only_the_projects_own_names_are_replaced(language, files):
    (corpus,) = resolve_at_once([LadderCorpus("shop", CodeTree(BUILDER_LANGUAGES[language], files))])
    assert replaceable_names(corpus) == {f.name for f in corpus.tree.functions if f.name.startswith("own")}


@pytest.mark.parametrize(
    ("language", "files", "expected"),
    [
        ("python", PYTHON, "parse dom metadata display pytest_configure readline _repr_html_"),
        ("typescript", TYPESCRIPT, "debug resolve cloneDeep stringify addDays pull toJSON transform"),
        ("rust", RUST, "base64 engine prelude to_writer __repr__"),
    ],
    ids=["python", "typescript", "rust"],
)
def test_what_the_audit_knows_to_be_foreign_without_a_server(language, files, expected):
    tree = CodeTree(BUILDER_LANGUAGES[language], files)
    assert foreign_names({function.name for function in tree.functions}, tree, files) == set(expected.split())
