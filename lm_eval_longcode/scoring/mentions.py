"""A function as the gold names it and as a reply does, and whether the two agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lm_eval_longcode.languages import language_of


class QualifiedName(NamedTuple):
    """A function as the gold names it."""

    path: str
    parts: tuple[str, ...]  # its classes, and then its own name

    @classmethod
    def parse(cls, item: str) -> QualifiedName:
        path, _, qualname = item.rpartition("::")
        return cls(path, tuple(part.lstrip("#") for part in qualname.split(".")))

    def __str__(self) -> str:
        return qualified_name(self.path, ".".join(self.parts))


@dataclass(frozen=True)
class Mention:
    """A function as a reply names it, or a file that stands alone."""

    path: str  # empty if no file is given
    parts: tuple[str, ...]  # any modules, any classes, and then the function's own name; empty for a file alone
    scopes: int = field(default=0, compare=False)  # how many of the first parts are followed by `::`

    def __str__(self) -> str:
        return qualified_name(self.path, ".".join(self.parts))

    def names(self, function: QualifiedName) -> bool:
        """Whether the qualified name is right, and whatever is told of the place ends the true one."""
        count = len(function.parts)
        if self.parts[-count:] != function.parts:
            return False
        if self.path and not f"/{function.path}".endswith(f"/{self.path}"):
            return False
        modules = self.parts[:-count]
        if not modules:
            return bool(self.path) or count > 1  # Outside a class, a name alone could be any file's.
        if not self.path:
            return _ends_module_path(modules, function.path)
        # After a file, a further word names an enclosing function, unless it is written as a module in the file.
        language = language_of(function.path)
        has_inline_modules = language is not None and language.has_inline_modules
        return has_inline_modules and len(modules) <= self.scopes and all(map(str.islower, modules))


def qualified_name(path: str, qualname: str) -> str:
    return f"{path}::{qualname}" if path else qualname


def _ends_module_path(modules: Sequence[str], path: str) -> bool:
    language = language_of(path)
    if language is None:
        return False
    folders = path.rpartition(".")[0].replace("-", "_").split("/")
    given = [module.replace("-", "_") for module in modules if module not in language.root_names]
    # A package's own file stands for its folder, and the folder `src` is no module.
    package = folders[:-1] if folders[-1] in language.package_files else folders
    spellings = [folders, package, [folder for folder in package if folder != "src"]]
    if not given:
        return package[-1:] == ["src"]
    return any(spelling[-len(given) :] == given for spelling in spellings)
