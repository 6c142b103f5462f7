"""TypeScript and JavaScript, which one grammar and one server read: their own files, and how calls are judged."""

from __future__ import annotations

import re
from collections.abc import Collection

from dataset_builder.analysis.language import BuilderLanguage, CallRules, FileRules
from dataset_builder.analysis.outline import Function
from dataset_builder.languages.typescript.ladder import TypeScriptLadder
from dataset_builder.languages.typescript.outline import parse, script_outline
from dataset_builder.languages.typescript.server import TypeScriptServer
from lm_eval_longcode.languages import typescript

_GENERATED = re.compile(r"\.min\.js$|\.d\.[mc]?ts$")
_OUTPUT_FOLDER = re.compile(r"dist([-_.]\w+)?|umd")
_BUNDLE = re.compile(r"\.(bundle|umd|iife)\.\w+$")


class ScriptFiles(FileRules):
    # `extends` may name any JSON file, so the usual words for a shared one are taken too.
    config_names = (
        "package.json",
        "pnpm-workspace.yaml",
        *(f"*{word}*.json" for word in ("config", "base", "paths", "shared", "common", "alias")),
    )

    def path_fault(self, path: str, in_package: bool) -> str | None:
        if {"benchmarks", "examples"}.intersection(path.split("/")[:-1]):
            return "example or tooling"
        return "generated" if _GENERATED.search(path) else None

    def is_compiled(self, path: str, paths: Collection[str]) -> bool:
        folders = path.split("/")[:-1]
        outside_src = folders[: folders.index("src")] if "src" in folders else folders
        if any(_OUTPUT_FOLDER.fullmatch(folder) for folder in outside_src):
            return True
        if not path.endswith(typescript.JAVASCRIPT.suffixes):
            return False
        stem = path.rpartition(".")[0]
        sources = [f"{stem}{suffix}" for suffix in (".d.ts", ".d.mts", ".d.cts", ".ts", ".tsx")]
        if folders:  # such as lib/a.js of src/a.ts
            sources += [f"src/{stem.partition('/')[2]}{suffix}" for suffix in typescript.TYPESCRIPT.suffixes]
        return "dist" in folders or bool(_BUNDLE.search(path)) or any(source in paths for source in sources)


_CALLED_BY_THE_LANGUAGE = {"toString", "toJSON", "valueOf", "then", "catch", "finally", "next"}
_STANDARD = {"forEach", "map", "filter", "set", "all", "any", "min", "max", "open", "eval", "require"}
_BUILTIN_METHODS = """
abs add all allSettled any apply assign at bind call catch ceil clear compare compile concat construct create delete
deref difference endsWith entries every exec exchange fill filter finally find findIndex findLast findLastIndex flat
flatMap floor for forEach format freeze from fromEntries get groupBy has includes indexOf intersection is isArray
isFinite isInteger join keys load log map match matchAll max min next normalize notify now of padEnd padStart parse
pop push race random reduce register reject repeat replace replaceAll resize resolve return reverse round search
seal select set shift sign slice some sort splice split startsWith store stringify substring take test then throw
toArray toJSON toLowerCase toString toUpperCase transfer trim union unregister unshift valueOf values wait with
"""

_PROTOCOL_METHODS = {"toString", "toJSON", "valueOf", "then", "next", "return", "throw"}
# Those of a proxy's handler. `get` and `set` also make a property's descriptor.
_TRAPS = re.compile(
    r"get|set|has|apply|construct|ownKeys|(define|delete)Property|[gs]etPrototypeOf|getOwnPropertyDescriptor"
)


def _is_implicit(function: Function) -> bool:
    is_handler = function.role == "member" or bool(function.owner and "ProxyHandler" in function.owner.bases)
    if is_handler and _TRAPS.fullmatch(function.name):
        return True
    return function.role == "special" or (function.name in _PROTOCOL_METHODS and (is_handler or bool(function.owner)))


TYPESCRIPT = BuilderLanguage(
    name="typescript",
    dialects=(typescript.TYPESCRIPT, typescript.JAVASCRIPT),
    parse=parse,
    outline=script_outline,
    files=ScriptFiles(),
    server=TypeScriptServer(),
    ladder=TypeScriptLadder(),
    calls=CallRules(
        builtin_names=frozenset(_CALLED_BY_THE_LANGUAGE | _STANDARD),
        own_constructor_calls=frozenset({"super"}),
        interface_members_are_values=True,
        is_implicit=_is_implicit,
        self_names=frozenset({"this"}),
        standard_modules=frozenset({"node"}),
        builtin_methods=frozenset(_BUILTIN_METHODS.split()),
    ),
)
