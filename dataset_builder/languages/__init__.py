"""The languages that the builder reads. A new one is a folder here and a line in each registry."""

from __future__ import annotations

from dataset_builder.analysis.language import BuilderLanguage, LadderSyntax
from dataset_builder.languages.python import PYTHON
from dataset_builder.languages.python.ladder import PythonLadder
from dataset_builder.languages.rust import RUST
from dataset_builder.languages.rust.ladder import RustLadder
from dataset_builder.languages.typescript import TYPESCRIPT
from dataset_builder.languages.typescript.ladder import TypeScriptLadder
from lm_eval_longcode.core.registry import Registry

BUILDER_LANGUAGES = Registry("language", [PYTHON, TYPESCRIPT, RUST])
LADDER_SYNTAXES: Registry[LadderSyntax] = Registry(
    "language for CodeLadder and CodeReach",
    [PythonLadder(), TypeScriptLadder(), RustLadder()],
    advice="Another needs a `LadderSyntax`, which says how it is cut and renamed.",
)


def builder_language_of(path: str) -> BuilderLanguage | None:
    """Return the language that reads a file, or None if it is not source code that we know."""
    return next((language for language in BUILDER_LANGUAGES if path.endswith(language.suffixes)), None)
