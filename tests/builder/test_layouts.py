"""Gold on projects as people lay them out, from the real language servers."""

import json

import pytest

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.resolver import count_own_imports
from dataset_builder.languages.typescript.layout import read_json
from dataset_builder.sources import pin
from dataset_builder.sources.specs import read_specs
from dataset_builder.suites.graphcode import ask
from dataset_builder.suites.graphcode.audit import Destination, SyntaxIndex
from tests.support import STORED
from tests.support.projects import write

CASES = [json.loads(line) for line in (STORED / "layouts.jsonl").read_text().splitlines()]
PRICE_TS = "export function formatPrice(x: number) {\n  return x;\n}\n"
PRICE_PY = "def format_price(x):\n    return x\n"


def ts(caller, specifier):
    return f'import {{ formatPrice }} from "{specifier}"; export function {caller}() {{ return formatPrice(1); }}\n'


def py(caller, module):
    return f"from {module} import format_price\ndef {caller}():\n    return format_price(1)\n"


def paths(mapping, **options):
    return json.dumps({"compilerOptions": {"paths": mapping, **options}})


def case(folder, anchor, callers, files, neutral=""):
    name, text = ("format_price", PRICE_PY) if anchor.endswith(".py") else ("formatPrice", PRICE_TS)
    files = {anchor: text} | files
    CASES.append(
        {"folder": folder, "anchor": f"{anchor}::{name}", "callers": callers.split(), "files": files}
        | {"neutral": neutral.split()}
    )


case(
    "ts_extends",
    "web/src/money/index.ts",
    "byAlias byBaseUrl byExactName",
    {
        "config/base.json": '{ // ours\n "compilerOptions": {"baseUrl": "../web/src", /* " */\n'
        ' "paths": {"~/*": ["gone/*", "*",], "cash": ["money/index.ts"],},},}',
        "web/tsconfig.json": '{"files": [], "references": [{"path": "./tsconfig.app.json"}]}',
        "web/tsconfig.app.json": '{"extends": ["@tsconfig/strictest", "../config/base"], "include": ["src"]}',
        "web/src/a.ts": ts("byAlias", "~/money"),
        "web/src/b.tsx": ts("byBaseUrl", "money/index.js"),
        "web/src/c.ts": ts("byExactName", "cash"),
    },
)
case(
    "ts_pnpm",
    "libs/money/src/price.ts",
    "byEntry byImportsField bySubpath",
    {
        "pnpm-workspace.yaml": "packages:\n  - 'libs/**'\n  - apps/*\n  - '!apps/old'\n",
        "libs/money/package.json": json.dumps(
            {
                "name": "money",
                "exports": {".": {"types": "./dist/index.d.ts"}, "./*": {"import": "./dist/esm/*.js"}},
                "imports": {"#own/*": "./src/*.ts"},
            }
        ),
        "libs/money/tsconfig.json": paths({"@/*": ["./src/*"]}),
        "libs/money/src/index.ts": 'export * from "@/price";\n',
        "libs/money/src/own.ts": ts("byImportsField", "#own/price"),
        "apps/old/package.json": '{"name": "money"}',
        "apps/web/tsconfig.json": paths({"@/*": ["./src/*"]}),
        "apps/web/src/price.ts": PRICE_TS,
        "apps/web/src/a.ts": ts("byEntry", "money"),
        "apps/web/src/b.ts": ts("bySubpath", "money/price"),
        "apps/web/src/c.ts": ts("callsItsOwn", "@/price"),
    },
)
case(
    "ts_bundler_alias",
    "src/money.ts",
    "byPath",
    {
        "tsconfig.json": "{ not json",
        "src/money.ts": PRICE_TS + "export default formatPrice;\n",
        "src/index.ts": 'export { formatPrice as price } from "$lib/money";\n',
        "src/a.ts": ts("byPath", "./money"),
        "src/b.ts": ts("byName", "$lib/money"),
        "src/c.ts": 'import { formatPrice as f } from "$lib/money"; function renamed() { f(1); }',
        "src/d.ts": 'import f from "$lib/money"; function byDefault() { f(1); }',
        "src/e.ts": 'import * as m from "$lib/money"; function whole() { m.formatPrice(1); }',
        "src/f.ts": 'import { price } from "./index"; function passedOn() { price(1); }',
        "src/g.js": 'const { formatPrice: f } = require("$lib/money"); function required() { [1].map(f); }',
    },
    neutral="byDefault byName passedOn renamed required whole",
)
case(
    "py_bare_namespace",
    "libs/core/acme/money.py",
    "by_module by_name",
    {
        "libs/web/acme/a.py": py("by_name", "acme.money"),
        "libs/web/acme/b.py": "import acme.money\ndef by_module():\n    return acme.money.format_price(1)\n",
    },
)
case("core", "money.py", "by_name", {"__init__.py": "", "scripts/page.py": py("by_name", "acme.core.money")})
case(
    "py_twins_in_src",
    "search/src/app/money.py",
    "beside_src inside",
    {
        "search/src/app/__init__.py": "",
        "search/src/app/page.py": py("inside", "app.money"),
        "search/serve.py": py("beside_src", "app.money"),
        "billing/src/app/__init__.py": "",
        "billing/src/app/money.py": PRICE_PY,
        "billing/serve.py": py("calls_its_own", "app.money"),
        "gateway/serve.py": py("either", "app.money"),
    },
    neutral="either",
)
case(
    "py_installed_under_another_name",
    "lib/money.py",
    "relative",
    {
        "lib/__init__.py": "from shop.money import format_price as price\n",
        "lib/a.py": py("relative", ".money"),
        "lib/b.py": py("by_name", "shop.money"),
        "lib/c.py": "from shop.money import format_price as f\ndef renamed():\n    return f(1)\n",
        "lib/d.py": "import shop.money\ndef passes():\n    return map(shop.money.format_price, [])\n",
        "lib/e.py": "from . import price\ndef passed_on():\n    return price(1)\n",
    },
    neutral="by_name passed_on passes renamed",
)
case(
    "py_copy_of_a_library",
    "utils.py",
    "relative",
    {
        "utils.py": PRICE_PY + "def default_headers():\n    return 1\n",
        "a.py": py("relative", ".utils"),
        "b.py": "from requests.utils import default_headers\ndef by_stub():\n    return default_headers()\n",
    },
)


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    root = tmp_path_factory.mktemp("layouts")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dataset_builder.caching.cache_dir", lambda *parts: root)
        projects = [pin(read_specs([str(write(root / case["folder"], case["files"]))])[0]) for case in CASES]
        trees = [tree for project in projects for tree in project.code.values()]
        found = zip(CallGraph.of_many(trees), count_own_imports(trees), strict=True)
        return dict(zip((case["folder"] for case in CASES), found, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["folder"])
def test_gold_is_the_true_callers_and_what_does_not_resolve_is_neutral(graphs, case):
    graph, own_imports = graphs[case["folder"]]
    (anchor,) = (f for f in graph.functions if f"{f.path}::{f.name}" == case["anchor"])
    question = ask(graph, anchor, "upstream", 1)
    assert question.gold == case["callers"]
    assert set(question.neutral) == {anchor.name, *case.get("neutral", ())}
    assert own_imports["resolved"] > 0 and bool(own_imports["unresolved"]) == bool(case.get("neutral"))


@pytest.mark.slow
def test_a_call_that_lands_in_the_servers_stubs_of_the_project_itself_is_neutral(graphs):
    graph, _ = graphs["py_copy_of_a_library"]
    assert "by_stub" in ask(graph, graph.named["default_headers"][0], "upstream", 1).neutral


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES[:5], ids=lambda case: case["folder"])
def test_the_audit_finds_the_true_callers_by_syntax_and_no_others(graphs, case):
    graph, _ = graphs[case["folder"]]
    (anchor,) = (f for f in graph.functions if f"{f.path}::{f.name}" == case["anchor"])
    verdicts = {caller.name: verdict for caller, verdict in SyntaxIndex(graph.tree).callers(anchor)}
    assert [verdicts.pop(name) for name in case["callers"]] == [Destination.REACHES] * len(case["callers"])
    assert set(verdicts.values()) <= {Destination.ELSEWHERE}


@pytest.mark.slow
def test_what_did_not_resolve_is_named(graphs):
    own_imports = graphs["ts_bundler_alias"][1]
    assert own_imports["unresolved"][0] == "formatPrice from $lib/money in src/b.ts"
    assert own_imports["problems"] == ["tsconfig.json cannot be read"]


def test_comments_and_commas_are_removed_only_outside_strings():
    assert read_json('\ufeff{"a/*": ["//b", ",]",], // "c": 1\n /* , */}') == {"a/*": ["//b", ",]"]}
    assert [read_json(text) for text in ("", "[]", "{", '{"a": }')] == [{}, None, None, None]
