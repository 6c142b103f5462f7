"""Python: which files are a project's own code, and how its calls are judged."""

from __future__ import annotations

import builtins
import re
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from dataset_builder.analysis.language import BuilderLanguage, CallRules, FileRules
from dataset_builder.languages.python.ladder import PythonLadder
from dataset_builder.languages.python.outline import parse, python_outline, syntax_error
from dataset_builder.languages.python.server import Pyright
from lm_eval_longcode.languages import python

_TEST = re.compile(r".*_tests?\.py|tests?\.py|conftest\.py")
_TOOLING = re.compile(r"setup\.py|\w+_build\.py|noxfile\.py|conf\.py")
_GENERATED = re.compile(r".*_pb2(_grpc)?\.py")


class PythonFiles(FileRules):
    def packages(self, paths: Collection[str]) -> set[str]:
        return {str(PurePosixPath(path).parent) for path in paths if PurePosixPath(path).name == "__init__.py"}

    def test_folders(self, paths: Collection[str]) -> set[str]:
        """Return the top folders with a name such as `t`, in which most files are tests."""
        balance: Counter[str] = Counter()
        for path in map(PurePosixPath, paths):
            if path.suffix == ".py" and path.name != "__init__.py" and len(path.parts) > 1:
                balance[path.parts[0]] += 1 if path.name.startswith("test_") else -1
        return {folder for folder, excess in balance.items() if excess > 0 and len(folder) <= 2}

    def path_fault(self, path: str, in_package: bool) -> str | None:
        name = PurePosixPath(path).name
        if _TEST.fullmatch(name):
            return "test"
        if _TOOLING.fullmatch(path) and not in_package:
            return "example or tooling"
        return "generated" if _GENERATED.fullmatch(name) else None

    def syntax_errors(self, texts: Mapping[str, str]) -> dict[str, str]:
        return {path: error for path, text in texts.items() if (error := syntax_error(text))}


_INTERACTIVE = {"help", "exit", "quit", "credits", "license", "copyright"}
_METHOD_DECORATORS = {"staticmethod", "classmethod", "abstractmethod", "override", "final"}
_WRAPPERS = {"cache", "lru_cache", "contextmanager", "asynccontextmanager", "mypyc_attr", "no_type_check"}
_BUILTIN_TYPES = [value for value in vars(builtins).values() if isinstance(value, type)]

PYTHON = BuilderLanguage(
    name="python",
    dialects=(python.PYTHON,),
    parse=parse,
    outline=python_outline,
    files=PythonFiles(),
    server=Pyright(),
    ladder=PythonLadder(),
    calls=CallRules(
        builtin_names=frozenset(name for name in dir(builtins) if name.islower()) - _INTERACTIVE,
        transparent_decorators=frozenset(_METHOD_DECORATORS | _WRAPPERS),
        own_constructor_calls=frozenset({"cls"}),
        inert_calls=frozenset({"super"}),
        empty_bases=frozenset({"object", "ABC", "Generic", "Protocol"}),
        structural_bases=frozenset({"Protocol"}),
        self_names=frozenset({"self", "cls"}),
        standard_modules=frozenset(sys.stdlib_module_names),
        builtin_methods=frozenset(name for kind in _BUILTIN_TYPES for name in dir(kind)),
    ),
)
