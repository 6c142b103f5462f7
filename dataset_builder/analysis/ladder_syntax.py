"""What the ladders need to know of a language: how to cut its files, rename its functions and follow a parameter."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.language import CodeTree
from lm_eval_longcode.core.splice import Edit

# From a file's path, some of its code and a name there, to the paths and offsets of the definition and the way to it.
Router = Callable[[str, str, str], Iterable[tuple[str, int]]]
# An import binds names. A wildcard passes on all of a module's. A module declaration makes a file part of the project.
ImportRole = Literal["import", "wildcard", "module"]
Lines = list[tuple[int, int]]  # byte ranges


class Container(NamedTuple):
    """A class or the like, of which an excerpt may show only some members."""

    name: str  # empty if it is no type, such as a namespace
    body: Node


class ImportStatement(NamedTuple):
    role: ImportRole
    names: Sequence[str]  # the local names that it binds or passes on


class DeclaredParameter(NamedTuple):
    name: str | None  # None for a pattern, and for one that takes many arguments
    is_receiver: bool = False  # such as `self`
    is_variadic: bool = False


class Argument(NamedTuple):
    value: Node
    keyword: str | None = None
    is_spread: bool = False


class LadderSyntax(ABC):
    """Where nothing else is said, a set holds the types of tree-sitter nodes."""

    name: str  # that of its `BuilderLanguage`
    comments: frozenset[str] = frozenset({"comment"})
    string_contents: frozenset[str]
    imports: frozenset[str]  # those for which `import_statement` may answer, also inside a function
    prefixes: frozenset[str] = frozenset()  # such a node belongs to the sibling after it, as an attribute does
    empty_body: str = ""  # stands for the members of a container that shows none, if it needs any
    self_names: frozenset[str]
    # Each node that binds names, with the field that holds them; None if they are its own identifier children.
    bindings: Mapping[str, str | None]
    member_accesses: frozenset[str]  # `a.b`, whose last named child is the member
    field_markers: frozenset[str] = frozenset()  # a parameter with such a child is also a field of its class
    opaque: frozenset[str]  # the names inside do not tell the type of the expression around: arguments, bodies
    near_bare: frozenset[str] = frozenset()  # an argument such as `&x`, which readers may take for a bare name
    unparsed: frozenset[str] = frozenset()  # the grammar does not see the calls inside
    own_module: re.Pattern[str]  # matches the start of a module's name that can only be the project's
    hooks: re.Pattern[str]  # matches the names by which the platform or a well-known framework calls a function
    inherits_methods = True  # so that a library may call a method through a subclass of its class
    export_lists: frozenset[str] = frozenset()  # the variables whose strings are names of functions

    def removals(self, path: str, data: bytes, root: Node) -> list[Edit]:
        """Return the edits that remove what a context does not show, besides comments."""
        return []

    @abstractmethod
    def kept_names(self, tree: CodeTree) -> set[str]:
        """Return the names that must not be replaced, because their spelling means something in this language.

        A name is replaced wherever it stands as a word, by a word of six lower-case letters.
        """

    @abstractmethod
    def imported_names(self, tree: CodeTree) -> Iterable[tuple[str, str]]:
        """Yield each imported module, with a name that is taken from it. The name is empty if there is none."""

    def router(self, tree: CodeTree) -> Router | None:
        """Return what follows this tree's imports exactly. With None they are followed by the words in them."""
        return None

    def value_nodes(self, binder: Node) -> list[Node]:
        """Return the nodes that tell the type of a binding node's names, where its other children do not."""
        return []

    @abstractmethod
    def descriptions(self, path: str, data: bytes) -> dict[str, Lines]:
        """Return the prose of each documented function, by its qualified name."""

    @abstractmethod
    def container(self, node: Node) -> Container | None: ...

    @abstractmethod
    def import_statement(self, node: Node) -> ImportStatement | None: ...

    @abstractmethod
    def parameters(self, function: Node) -> list[DeclaredParameter]:
        """Return the parameters of a node that has the field `parameters` or `parameter`."""

    def arguments(self, argument_list: Node) -> list[Argument]:
        return [Argument(child) for child in argument_list.named_children]

    @abstractmethod
    def binds_receiver(self, call: Node, receiver: DeclaredParameter) -> bool:
        """Whether a call of a method fills its first parameter with the object before the dot."""

    def is_valid(self, path: str, text: str, root: Node) -> bool:
        return not root.has_error

    def parent_modules(self, folder: str, paths: Sequence[str], package_files: Sequence[str]) -> list[str]:
        """Return the files, among `paths`, that stand for a folder: those that may pass on its files' names."""
        prefix = f"{folder}/" if folder else ""
        stems = {prefix + name for name in package_files}
        return [path for path in paths if path.rpartition(".")[0] in stems]
