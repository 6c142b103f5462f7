"""CodeLadder's rules on Rust, with the real rust-analyzer."""

import random
from collections import Counter

import pytest

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.calls import Calls
from dataset_builder.excerpts.corpus import LadderCorpus
from dataset_builder.excerpts.evidence import Evidence
from dataset_builder.excerpts.renaming import name_pool, new_names, replaceable_names
from dataset_builder.languages.rust import RUST
from dataset_builder.suites.codeladder.choosing import LADDER_KINDS
from tests.support.ladder_projects import resolve_at_once
from tests.support.rust import needs_rust_analyzer

pytestmark = pytest.mark.slow

BAKERY = {
    "src/lib.rs": """\
//! A bakery.
mod error;
pub mod kitchen;
mod shop;
mod unused;
pub use kitchen::*;
""",
    "src/unused.rs": "pub struct Oven;\nimpl Oven {\n    pub fn heat_up(&self, loaf: &str) {}\n}\n",
    "src/error.rs": """\
#[derive(Debug)]
pub struct Error;
pub type Result<T> = std::result::Result<T, Error>;
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> { None }
}
""",
    "src/kitchen.rs": "mod oven;\npub use self::oven::{find_oven, Heater, Oven, Tray};\n",
    "src/kitchen/oven.rs": """\
use crate::error::Result;
use std::ops::Deref;
pub struct Oven {
    pub trays: Vec<Tray>, // in order
    #[cfg(test)]
    probe: u8,
}
pub struct Tray;
pub enum Heater {
    Gas(Burner),
}
pub struct Burner(Oven);
impl Deref for Burner {
    type Target = Oven;
    fn deref(&self) -> &Oven { &self.0 }
}
/// Finds an oven
/// that is free.
///
/// # Errors
/// If there is none.
#[inline]
pub fn find_oven() -> Result<Oven> {
    Ok(Oven {
        trays: vec![],
        #[cfg(test)]
        probe: 1,
    })
}
impl Oven {
    #[doc = "Heats it."]
    pub fn heat_up(&self, mut loaf: &str) -> usize {
        self.trays.iter().for_each(|tray| tray.slide_in(1, loaf));
        weigh_loaf(&loaf)
    }
    pub fn cool_down(&self) -> u8 { 1 }
    pub fn usize(&self) -> u8 { 2 }
}
impl Tray {
    pub fn slide_in(&self, shelf: u8, bread: &str) { Tray::wipe_off(self, bread) }
    fn wipe_off(&self, crumbs: &str) { drop(crumbs) }
    pub fn tag_text(&self) -> u8 { 1 }
}
fn weigh_loaf(loaf: &str) -> usize { loaf.len() }
macro_rules! timed {
    ($name:ident) => { fn $name() { weigh_loaf(""); } };
}
timed! { fn hidden() {} }
#[cfg(test)]
mod tests {
    fn probe_oven() { super::find_oven(); }
}
""",
    "src/shop.rs": """\
use crate::{error::Result, Heater, Tray};
pub fn take_order(order: &str, heater: &Heater, trays: &[Tray]) -> Result<()> {
    crate::find_oven()?.heat_up(order);
    match heater {
        Heater::Gas(burner) => burner.cool_down(),
    };
    println!("{}", trays[0].tag_text());
    Ok(())
}
""",
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LONGCODE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield LadderCorpus("bakery", CodeTree(RUST, BAKERY))


@pytest.fixture(scope="module")
def resolved(corpus):
    return resolve_at_once([corpus])[0]


def solve(calls, kind, parameter=""):
    """Asks about the shop's one function."""
    (anchor,) = [function for function in calls.ordinary if function.path == "src/shop.rs"]
    return anchor, LADDER_KINDS[kind]({}, Counter()).solve(calls, anchor, parameter)


def test_comments_tests_and_macros_that_define_functions_are_removed(corpus):
    text = "".join(corpus.tree.texts.values())
    assert corpus.files.keys() == BAKERY.keys()
    assert [word for word in ("//", "probe", "#[doc", "timed", "cfg") if word in text] == []
    assert "        trays: vec![],\n    })" in text and "#[inline]\npub fn find_oven" in text


def test_a_description_ends_at_its_first_heading():
    data = BAKERY["src/kitchen/oven.rs"].encode()
    found = RUST.ladder.descriptions("src/kitchen/oven.rs", data)
    assert {name: [data[start:end] for start, end in lines] for name, lines in found.items()} == {
        "find_oven": [b"Finds an oven", b"that is free."]
    }


@needs_rust_analyzer
def test_a_parameter_flows_by_its_bare_name_and_a_reference_to_it_is_neutral(resolved):
    _, answer = solve(resolved.calls, "flow", "order")
    assert {f.qualname: n for f, n in answer.gold.items()} == {
        "Oven.heat_up": 1,
        "Tray.slide_in": 2,
        "Tray.wipe_off": 3,
    }
    assert {function.qualname for function in answer.neutral} == {"take_order", "weigh_loaf"}
    assert answer.fault is None


@needs_rust_analyzer
def test_foreign_trait_methods_and_words_of_the_language_keep_their_names(resolved):
    names = {function.name for function in resolved.calls.graph.functions}
    assert names - replaceable_names(resolved) == {"source", "deref", "usize"}


@needs_rust_analyzer
def test_the_renamed_evidence_alone_gives_the_same_gold(resolved):
    anchor, answer = solve(resolved.calls, "callees")
    assert sorted(function.name for function in answer.gold) == [
        *("cool_down", "find_oven", "heat_up", "slide_in", "tag_text", "weigh_loaf", "wipe_off")
    ]
    rng = random.Random(0)
    project = ShownProject(resolved, new_names(resolved, name_pool([resolved], rng), rng), True, len)
    pieces = Evidence(resolved).of_question([anchor, *answer.gold], answer.calls)
    texts = {
        file.path: project.excerpt(file, [piece for piece in pieces if piece.file is file])
        for file in {piece.file for piece in pieces}
    }
    assert "src/unused.rs" not in texts and "heat_up" not in "".join(texts.values())
    _, again = solve(Calls(CallGraph(CodeTree(RUST, texts))), "callees")
    assert {function.qualname for function in again.gold} == set(map(project.shown_qualname, answer.gold))
