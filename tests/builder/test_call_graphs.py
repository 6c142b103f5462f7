"""GraphCode gold, from the real language servers."""

import subprocess
import sys

import pytest

from dataset_builder.analysis.definitions import LanguageServer
from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.resolver import resolve_many
from dataset_builder.languages import BUILDER_LANGUAGES
from dataset_builder.suites.graphcode import ask, first_fault
from lm_eval_longcode.errors import LongcodeError
from tests.support.projects import SCRIPTS

PYTHON = {
    "src/shop/__init__.py": "",
    "src/shop/base.py": """\
from typing import overload
@overload
def round_up(x: int) -> int: ...
@overload
def round_up(x: float) -> int: ...
def round_up(x):
    return int(x)
def add_tax(x):
    return "é😀" and round_up(x)
def log_sale(): ...
def passed_around():
    return 1
class Till:
    def __init__(self):
        log_sale()
    @property
    def drawer(self):
        return 0
    def ring_up(self, x):
        return add_tax(x)
class FastTill(Till):
    def ring_up(self, x):
        return log_sale()
class Bell:
    def ring_up(self):
        return 1
    def items(self):
        return 2
""",
    "src/shop/sale.py": """\
from shop.base import Bell, Till, add_tax as taxed, passed_around, round_up
def sell_one(stock: dict):
    till = Till()
    def count_change():
        return round_up(till.drawer)
    stock.items()
    return till.ring_up(1), taxed(2), count_change()
def ring_bell():
    return Bell().ring_up(), (lambda: round_up(1))(), passed_around()
def ring_anything(thing):
    return thing.ring_up(), passed_around(), map(passed_around, [])
def ring_inside(thing):
    return list(thing.ring_up()), Till(thing.unknown())
def call_back(hook):
    return hook(), taxed(1), round_up(1)
""",
}


def graph_of(language, texts):
    return CallGraph(CodeTree(BUILDER_LANGUAGES[language], texts))


@pytest.fixture(scope="module")
def question(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        cache = tmp_path_factory.mktemp("cache")
        patch.setattr("dataset_builder.caching.cache_dir", lambda *parts: cache)
        graphs = [graph_of("python", PYTHON), graph_of("typescript", SCRIPTS)]
    anchors = {f.qualname: (graph, f) for graph in graphs for f in graph.functions}
    return lambda name, direction, depth=1: ask(*anchors[name], f"{direction}stream", depth)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "gold", "neutral"),
    [
        (("sell_one", "down"), "add_tax count_change ring_up", "Till __init__ drawer round_up"),
        (("sell_one", "down", 2), "add_tax count_change ring_up round_up", "Till __init__ drawer log_sale"),
        (("round_up", "up"), "add_tax call_back count_change ring_bell", "sell_one"),
        (("Till.ring_up", "up"), "sell_one", "ring_anything ring_inside"),
        (("FastTill.ring_up", "up"), "", "ring_anything ring_inside sell_one"),
        (("FastTill.ring_up", "down"), "", "log_sale"),
        (("Bell.items", "up"), "", ""),
        (("scaleSize", "down"), "clampSize roundSize", ""),
        (("scaleSize", "up"), "applyHook drawScene growBox", ""),
        (("clampSize", "up"), "paintBox scaleSize", "Box constructor"),
        (("drawScene", "down", 2), "growBox paintBox scaleSize clampSize roundSize", ""),
        (("buildScene", "down"), "drawScene innerStep", "Box constructor roundSize"),
        (("Crate.paintBox", "up"), "", "drawScene"),
    ],
)
def test_gold_and_neutral_names(question, asked, gold, neutral):
    found = question(*asked)
    assert found.gold == gold.split() and set(found.neutral) == {*neutral.split(), found.anchor.name}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "fault"),
    [
        (("call_back", "down"), "dynamic dispatch"),
        (("applyHook", "down"), "dynamic dispatch"),
        (("passed_around", "up"), "dynamic dispatch"),
        (("sell_one", "down"), "more neutral than gold"),
        (("scaleSize", "down", 2), "empty second hop"),
        (("add_tax", "down"), "result too small"),
        (("Till.drawer", "up"), "constructor, property or dunder"),
        (("round_up", "up"), None),
    ],
)
def test_filters(question, asked, fault):
    assert first_fault(question(*asked)) == fault


SMALL_TREES = {
    "python": {"lib.py": "LIMIT = 1\ndef helper(): ...\n", "use.py": "from lib import *\nhelper(LIMIT)\nother()\n"},
    "typescript": {
        "lib.ts": "export const LIMIT = 1;\nexport function helper() {}\n",
        "use.ts": 'import { helper, LIMIT } from "./lib";\nhelper(LIMIT);\nother();\n',
        "script.ts": "function other() {}\n",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("language", SMALL_TREES)
def test_many_trees_share_one_server_and_do_not_see_each_other(language, tmp_path, monkeypatch):
    server = BUILDER_LANGUAGES[language].server
    started, start = [], server.start
    monkeypatch.setattr(server, "start", lambda root: started.append(root) or start(root))
    monkeypatch.setattr("dataset_builder.caching.cache_dir", lambda *parts: tmp_path)
    lib, use = list(SMALL_TREES[language])[:2]
    requests = []
    for n in range(4):
        texts = SMALL_TREES[language] | {lib: "\n" * n + SMALL_TREES[language][lib]}
        tree = CodeTree(BUILDER_LANGUAGES[language], texts)
        requests.append((tree, [(use, site) for site in tree.outlines[use].sites]))
    for _ in range(2):
        for (tree, _), resolved in zip(requests, resolve_many(requests), strict=True):
            found = {site.name: resolution for site, resolution in resolved.items()}
            assert found["helper"].functions == (tree.outlines[lib].functions[0],)
            assert found["LIMIT"].value and found["LIMIT"].places == ((lib, tree.texts[lib].index("LIMIT")),)
            assert found["other"].places == () and not found["other"].outside
    assert len(started) == 1


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("import sys; sys.exit('out of memory')", "died.*out of memory"),
        ("import time; time.sleep(99)", "did not answer"),
    ],
)
def test_a_dead_or_silent_server_is_an_error_and_is_not_left_running(tmp_path, monkeypatch, script, message):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    monkeypatch.setattr("dataset_builder.analysis.definitions.TIMEOUT", 3)
    server = LanguageServer("test", [sys.executable, "-c", script], tmp_path)
    with pytest.raises(LongcodeError, match=message), server:
        server.notify("big", {"text": "x" * 1_000_000})
        server.initialize(tmp_path, {}, None)
    assert started[0].poll() is not None
