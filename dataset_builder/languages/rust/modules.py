"""The files that `mod` declarations lead to."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.syntax import text_of
from dataset_builder.languages.rust.syntax import attribute_text, attributed, is_cfg, is_test, parse


class Declaration(NamedTuple):
    """One `mod name;`."""

    name: str
    at: int  # offset of the name
    inside: tuple[str, ...]  # the inline modules around it
    paths: tuple[str, ...]  # of its `#[path]` attributes
    is_test: bool
    is_conditional: bool


class Module(NamedTuple):
    """A file, as one crate reaches it."""

    path: str
    parent: Module | None = None
    declaration: Declaration | None = None

    def declarations(self) -> Iterator[tuple[str, Declaration]]:
        """Yield the declarations that lead here from the crate's root, each after the path of its file."""
        if self.parent and self.declaration:
            yield from self.parent.declarations()
            yield self.parent.path, self.declaration


def modules_of(root: str, texts: Mapping[str, str]) -> list[Module]:
    """Return the files of the crate that begins at `root`."""
    found = {root: Module(root)}
    waiting = [root]
    while waiting:
        module = found[waiting.pop()]
        # The declarations for tests come last, so that a file which both kinds lead to is no test.
        for declaration in sorted(_declarations(texts[module.path]), key=lambda d: d.is_test):
            for path in _files(module, declaration):
                if path in texts and path not in found:
                    found[path] = Module(path, module, declaration)
                    waiting.append(path)
    return list(found.values())


def _files(module: Module, declaration: Declaration) -> list[str]:
    folder, name = posixpath.split(module.path)
    owns_folder = module.declaration is None or name == "mod.rs" or bool(module.declaration.paths)
    inner = posixpath.join(folder if owns_folder else module.path.removesuffix(".rs"), *declaration.inside)
    if declaration.paths:
        base = inner if declaration.inside else folder
        return [posixpath.normpath(posixpath.join(base, path)) for path in declaration.paths]
    return [posixpath.join(inner, f"{declaration.name}.rs"), posixpath.join(inner, declaration.name, "mod.rs")]


@functools.lru_cache(maxsize=4096)
def _declarations(text: str) -> list[Declaration]:
    if not re.search(r"\bmod\s+[\w#]+\s*;", text):
        return []
    return list(_declared_in(parse("", text.encode()), (), in_test=False, in_cfg=False))


def _declared_in(block: Node, inside: tuple[str, ...], in_test: bool, in_cfg: bool) -> Iterator[Declaration]:
    for item, attributes in attributed(block):
        name_node = item.child_by_field_name("name")
        if item.type != "mod_item" or name_node is None:
            continue
        name = text_of(name_node).removeprefix("r#")
        body = item.child_by_field_name("body")
        for_tests = in_test or is_test(item, attributes)
        is_conditional = in_cfg or any(map(is_cfg, attributes))
        if body is not None:
            yield from _declared_in(body, (*inside, name), for_tests, is_conditional)
        else:
            paths = tuple(re.findall(r'\bpath="([^"]+)"', " ".join(map(attribute_text, attributes))))
            yield Declaration(name, name_node.start_byte, inside, paths, for_tests, is_conditional or len(paths) > 1)
