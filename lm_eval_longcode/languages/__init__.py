"""The programming languages that samples may be in. A new one is a module here and a line in `LANGUAGES`."""

from lm_eval_longcode.core.registry import Registry
from lm_eval_longcode.languages.language import Language
from lm_eval_longcode.languages.python import PYTHON
from lm_eval_longcode.languages.rust import RUST
from lm_eval_longcode.languages.typescript import JAVASCRIPT, TYPESCRIPT

__all__ = ["LANGUAGES", "Language", "language_of"]

LANGUAGES = Registry("language", [PYTHON, TYPESCRIPT, JAVASCRIPT, RUST])


def language_of(path: str) -> Language | None:
    """Return the language of a file, or None if it is not source code that we know."""
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)
