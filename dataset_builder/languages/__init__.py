"""The languages that the builder reads. A new one is a folder here and a line in the registry."""

from dataset_builder.analysis.language import BuilderLanguage
from dataset_builder.languages.python import PYTHON
from dataset_builder.languages.rust import RUST
from dataset_builder.languages.typescript import TYPESCRIPT
from lm_eval_longcode.core.registry import Registry

BUILDER_LANGUAGES = Registry("language", [PYTHON, TYPESCRIPT, RUST])


def builder_language_of(path: str) -> BuilderLanguage | None:
    """Return the language that reads a file, or None if it is not source code that we know."""
    return next((language for language in BUILDER_LANGUAGES if path.endswith(language.suffixes)), None)
