"""What evaluation needs to know of a programming language."""

import re
from collections.abc import Callable
from dataclasses import dataclass


def _unchanged(name: str) -> str:
    return name


@dataclass(frozen=True)
class Language:
    name: str  # as in a sample's `language`, and after a code fence
    title: str
    suffixes: tuple[str, ...]
    definition: str  # a regular expression for a line that defines a function; the group that matches is its name
    container: str = ""  # the same for a line that opens a class, or whatever else qualifies a method's name
    method: str = ""  # the same for a line in a class that defines a function, where `definition` is not enough
    imports: str = r"\s*import\b"  # a regular expression for the first line of an import
    string: str = r'"(?:\\.|[^"\\\n])*"'  # and one for a whole string literal
    package_files: tuple[str, ...] = ()  # without suffix, the files that stand for their folder in a module's name
    root_names: tuple[str, ...] = ()  # words that begin a module's name and are no folder
    has_inline_modules: bool = False  # whether a file may hold modules, which no qualified name tells
    counted_as: str | None = None  # the language whose result key it counts in, if it has none of its own
    simplify_name: Callable[[str], str] = _unchanged  # rewrites the language's own ways to write a function's name

    @property
    def result_name(self) -> str:
        """The name under which its samples are reported, as in `f1_typescript`."""
        return self.counted_as or self.name

    def defined_names(self, text: str) -> list[str]:
        """Return the names of the functions that a text defines, found by pattern."""
        return [match[match.lastindex or 0] for match in re.finditer(self.definition, text, re.MULTILINE)]
