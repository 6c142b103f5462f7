"""Python, as the builder's registry holds it."""

from __future__ import annotations

import builtins
import sys

from dataset_builder.analysis.language import BuilderLanguage, CallRules
from dataset_builder.languages.python.files import PythonFiles
from dataset_builder.languages.python.outline import python_outline
from dataset_builder.languages.python.server import Pyright
from dataset_builder.languages.python.syntax import parse
from lm_eval_longcode.languages import python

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
    sample_weight=52,  # the published benchmark's share
)
