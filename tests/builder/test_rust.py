"""Rust: its names, its files, and GraphCode gold from the real rust-analyzer."""

import json
import os
import shutil
import subprocess

import pytest

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.languages.rust import RUST
from dataset_builder.languages.rust.crates import find_crates
from dataset_builder.languages.rust.server import find_toolchain
from dataset_builder.suites.graphcode import ask, first_fault
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.languages.outline import FileOutline
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.scoring.names import answer_names, grade_qualified_names
from tests.support.kinds import GRAPHCODE_KINDS
from tests.support.model_server import ModelServer, first_prompt, samples_of
from tests.support.projects import write
from tests.support.rust import WORKSPACE, needs_rust_analyzer, planted

SOURCES = {path: text for path, text in WORKSPACE.items() if path.endswith(".rs")}
MANIFESTS = {path: text for path, text in WORKSPACE.items() if path.endswith("Cargo.toml")}
TESTS = {"till/src/checks.rs", "till/src/checks/deep.rs"}

FIRM = {
    "add_tax": "round_up",
    "Till.ring_up": "Drawer.put_coin add_tax",
    "Till.close_day": "Drawer.count_coins Drawer.put_coin round_up",
    "Card.pay": "add_tax",
    "Cash.pay": "round_up",
    "Payment.pay_twice": "round_up",
    "sell_one": "Till.ring_up add_tax open_till",
    "sell_all": "Bell.ring_up Till.close_day round_up sell_one",
    "with_helpers": "with_helpers.inner_step",
    "with_helpers.inner_step": "round_up",
    "print_receipt": "add_tax round_up",
    "beep": "round_up",
    "main": "print_receipt sell_all",
}
SOFT = {
    "Till.new": "round_up",
    "open_till": "Till.new",
    "Till.fmt": "round_up",
    "Payment.pay_twice": "Card.pay Cash.pay Payment.pay",
    "settle": "Card.pay Cash.pay Payment.pay",
    "settle_in_cash": "Cash.pay",
    "with_helpers": "add_tax round_up with_helpers.taxed",
    "with_helpers.taxed": "add_tax",
    "print_receipt": "audit_sale log_sale",
    "greet": "beep beep port_name port_name",
    "use_library": "Bell.ring_up Till.ring_up log_sale",
}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    """The workspace with its manifests, and then as a bare excerpt, with no test in either."""
    texts = {path: text for path, text in SOURCES.items() if path not in TESTS}
    bare = {path: text.replace("money::", "shop_till::") for path, text in texts.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LONGCODE_CACHE", str(tmp_path_factory.mktemp("cache")))
        return CallGraph.of_many([CodeTree(RUST, texts, MANIFESTS), CodeTree(RUST, bare)])


def edges(table):
    return {f.qualname: " ".join(sorted(g.qualname for g in far)) for f, far in table["downstream"].items() if far}


@pytest.mark.slow
@needs_rust_analyzer
@pytest.mark.parametrize("number", [0, 1], ids=["manifests", "bare"])
def test_the_workspace_gives_exactly_its_graph(graphs, number):
    graph = graphs[number]
    assert edges(graph.firm) == FIRM
    assert edges(graph.soft) == SOFT
    assert [function.name for function in graph.dynamic] == ["call_back"]
    assert [function.name for function in graph.escaping] == ["log_sale"]


@pytest.mark.slow
@needs_rust_analyzer
@pytest.mark.parametrize(
    ("name", "direction", "gold", "neutral", "fault"),
    [
        ("add_tax", "upstream", "pay print_receipt ring_up sell_one", "add_tax taxed with_helpers", None),
        ("sell_one", "downstream", "add_tax open_till ring_up", "fmt sell_one", None),
        ("Drawer.put_coin", "upstream", "close_day ring_up", "put_coin", "dynamic dispatch"),  # a macro's function
        ("Till.new", "upstream", "", "Till new open_till", "constructor, property or dunder"),
    ],
)
def test_questions(graphs, name, direction, gold, neutral, fault):
    anchor = next(function for function in graphs[0].functions if function.qualname == name)
    question = ask(graphs[0], anchor, direction, 1)
    assert (question.gold, set(question.neutral)) == (gold.split(), set(neutral.split()))
    assert first_fault(question) == fault


@pytest.mark.slow
@needs_rust_analyzer
def test_a_build_runs_nothing_of_the_source_and_its_dataset_needs_no_server(command, lm_eval, tmp_path, monkeypatch):
    marks, source, out = tmp_path / "marks", tmp_path / "shop", tmp_path / "out"
    marks.mkdir()
    write(source, WORKSPACE | planted(marks))
    (source / "wrapper.sh").chmod(0o755)
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(source)
    code, printed = command("longcode-builder", "build", source, "--tasks", "graphcode", "--out", out)
    assert code == 0, printed
    assert list(marks.iterdir()) == [] and not (source / "target").exists()
    assert RUST.server.version() in "".join(file.read_text() for file in out.glob("*.json"))
    assert command("longcode-builder", "audit", out)[0] == 0

    samples = samples_of(GRAPHCODE_KINDS, 99, str(out))
    assert set(samples[0].files) == SOURCES.keys() - TESTS | {"derive/src/lib.rs", "planted/src/lib.rs"}

    def answer(payload):
        sample = next(sample for sample in samples if first_prompt(payload).endswith(sample.question))
        return f"<answer>{json.dumps([f'<Vec<T> as Pay<A, B>>::{name}' for name in sample.gold])}</answer>"

    monkeypatch.setenv("PATH", str(marks))
    with ModelServer(answer) as server:
        options = json.dumps({"dataset": str(out)})
        run = lm_eval("--tasks", "graphcode_downstream_1hop", "--metadata", options, *server.args())
    assert run.value("graphcode_downstream_1hop", "f1_rust") == 1


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_cargo_would_run_all_that_is_planted(tmp_path):
    if subprocess.run(["cargo", "--version"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("cargo has no toolchain")
    marks = tmp_path / "marks"
    marks.mkdir()
    write(tmp_path / "shop", planted(marks))
    (tmp_path / "shop/wrapper.sh").chmod(0o755)
    subprocess.run(["cargo", "check", "--offline", "-q"], cwd=tmp_path / "shop/planted", check=True)
    assert sorted(file.name for file in marks.iterdir()) == ["build-script", "config", "macro"]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_finding_the_server(tmp_path, monkeypatch):
    monkeypatch.delenv("RUST_SRC_PATH", raising=False)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "proxy"), str(tmp_path / "system/bin")]))
    with pytest.raises(LongcodeError, match=r"none on the PATH.*rustup component add.*--rust-analyzer"):
        find_toolchain()
    (tmp_path / "proxy/rust-analyzer").parent.mkdir()
    (tmp_path / "proxy/rust-analyzer").symlink_to(script(tmp_path / "proxy/rustup", "exit 1"))
    with pytest.raises(LongcodeError, match="proxy/rust-analyzer does not run"):
        find_toolchain()
    programs = {name: script(tmp_path / name / "bin/rust-analyzer", f"echo {name}") for name in ("system", "stable")}
    with pytest.raises(LongcodeError, match="no source of Rust's standard library"):
        find_toolchain()
    for name in programs:
        write(tmp_path / name, {"lib/rustlib/src/rust/library/core/src/lib.rs": ""})
    assert find_toolchain().version == "system"
    script(tmp_path / "proxy/rustup", f"echo {programs['stable']}")
    assert find_toolchain().version == "stable"
    assert find_toolchain(programs["system"]).version == "system"
    with pytest.raises(LongcodeError, match="missing does not run"):
        find_toolchain(tmp_path / "missing")


def test_crates_and_test_files():
    crates = find_crates(SOURCES | {"till/src/stray.rs": ""}, MANIFESTS | {"bad/Cargo.toml": "[{{name}}"})
    assert {crate.root: (crate.name, crate.edition, list(crate.dependencies)) for crate in crates} == {
        "till/src/lib.rs": ("shop_till", "2021", []),
        "app/src/main.rs": ("", "2018", ["money"]),
        "till/src/stray.rs": ("", "2021", []),
    }
    assert RUST.files.test_files(SOURCES | {"src/x.rs": "#![cfg(test)]\n"}) == TESTS | {"src/x.rs"}


def test_syntax_that_is_newer_than_the_grammar():
    text = """unsafe extern "C" { fn ext(); }
fn a<'x>() -> impl Sized + use<'x> { b(async move |x| c(&raw const x)); }"""
    outline = RUST.outline("lib.rs", text.encode())
    assert not outline.misread and [site.name for site in outline.sites if site.is_call] == ["b", "c"]


@pytest.mark.parametrize(
    "written",
    [
        "Till::ring_up",
        "<Till as Pay>::ring_up",
        "<Till<T> as Pay<A, Vec<B>>>::ring_up()",
        "<&'a mut Till as std::ops::Add>::ring_up",
        "<impl Pay for Till>::ring_up",
        "Till<T>::ring_up",
        "Till::<T>::ring_up::<u8>",
        "crate::cash::till::Till::ring_up",
        "shop::cash::till::Till::r#ring_up",
        "src/cash/till.rs::<Till as Pay>::ring_up",
        "shop/src/cash/till.rs::Till<'a, T>.ring_up",
    ],
)
def test_the_ways_to_write_a_method(written):
    reply = f"<answer>{json.dumps([written])}</answer>"
    assert answer_names(reply) == ["ring_up"]
    assert grade_qualified_names(reply, Gold(("shop/src/cash/till.rs::Till.ring_up",))).scores["score"] == 1
    assert grade_qualified_names(reply, Gold(("shop/src/cash/till.rs::Pay.ring_up",))).scores["score"] == 0


@pytest.mark.parametrize("name", ["a.py::f.<locals>.g", "A.#r", "app/[id]/p.ts::A.b", "impl.run", "a -> b", "Car#run"])
def test_other_languages_names_are_left_alone(name):
    assert LANGUAGES["rust"].simplify_name(name) == name


def test_definitions_by_pattern_agree_with_the_grammar():
    for path in ("till/src/till.rs", "till/src/pay.rs", "app/src/sale.rs"):
        text = SOURCES[path].partition("\n#[cfg(test)]")[0]
        found = [".".join([*d.classes, d.name]) for d in FileOutline(text, LANGUAGES["rust"]).functions]
        assert found == [f.qualname for f in RUST.outline(path, text.encode()).functions if f.parent is None]
