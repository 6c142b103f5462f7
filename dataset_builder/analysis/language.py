"""What the builder needs to know of a programming language."""

from __future__ import annotations

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.definitions import Layout, Server
from dataset_builder.analysis.outline import Function, Outline, Resolution, Site, statements
from lm_eval_longcode.core.hashing import tree_hash
from lm_eval_longcode.core.layout import Edit
from lm_eval_longcode.languages import Language


@dataclass(frozen=True)
class CodeTree:
    """The files of one language in one source."""

    language: BuilderLanguage
    texts: Mapping[str, str]
    config: Mapping[str, str] = field(default_factory=dict)  # configuration files, which are only ever read as data
    folder_name: str = ""  # of the source's root, which imports may name

    @functools.cached_property
    def data(self) -> dict[str, bytes]:
        return {path: text.encode() for path, text in self.texts.items()}

    @functools.cached_property
    def outlines(self) -> dict[str, Outline]:
        return {path: self.language.outline(path, data) for path, data in self.data.items()}

    @property
    def functions(self) -> list[Function]:
        return [function for outline in self.outlines.values() for function in outline.functions]

    @functools.cached_property
    def hash(self) -> str:
        """The hash of the texts, as recipes store it."""
        return tree_hash(self.texts)

    @property
    def dialect(self) -> Language:
        """The language that samples of this tree are labelled with: the first of which it has a file."""
        dialects = self.language.dialects
        return next((d for d in dialects if any(path.endswith(d.suffixes) for path in self.texts)), dialects[0])


class FileRules:
    """Which files are a project's own code. The rules that hold in every language are in sources/selection.py."""

    config_names: tuple[str, ...] = ()  # `*` stands for any characters
    has_src_layout: bool = True  # whether the few files outside a top folder `src` are tooling

    def packages(self, paths: Collection[str]) -> set[str]:
        """Return the folders inside which a folder named like `tools` or `examples` is source like any other."""
        return set()

    def test_folders(self, paths: Collection[str]) -> set[str]:
        """Return the top folders that hold tests under an unusual name."""
        return set()

    def test_files(self, texts: Mapping[str, str]) -> set[str]:
        """Return the files that only the code shows to be tests."""
        return set()

    def path_fault(self, path: str, in_package: bool) -> str | None:
        """Return why a file is left out, such as `test` or `generated`, or None to keep it."""
        return None

    def is_compiled(self, path: str, paths: Collection[str]) -> bool:
        return False

    def syntax_errors(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Return the files that are left out for their syntax, each with what is wrong."""
        return {}


class Targets(NamedTuple):
    """The functions that one site may run."""

    firm: Sequence[Function] = ()
    soft: Sequence[Function] = ()
    dynamic: bool = False  # whether it could run a function of any name


@dataclass(frozen=True)
class CallRules:
    """What the call graph and GraphCode's filters need to know of a language."""

    builtin_names: frozenset[str] = frozenset()  # a function of such a name is no anchor
    transparent_decorators: frozenset[str] = frozenset()  # these neither register a function nor change its callers
    own_constructor_calls: frozenset[str] = frozenset()  # such a call runs a constructor of the caller's class family
    inert_calls: frozenset[str] = frozenset()  # such a call runs no function of the project
    empty_bases: frozenset[str] = frozenset()  # base classes from outside that bring no methods
    structural_bases: frozenset[str] = frozenset()  # a class with such a base is met by any class with its methods
    interface_members_are_values: bool = False  # whether a method called through an interface resolves to a value
    # Whether the language calls a function in the course of a loop, an operator, a conversion or the like.
    is_implicit: Callable[[Function], bool] = lambda function: function.role == "special"
    # These three are for the audit, which follows calls by syntax alone.
    self_names: frozenset[str] = frozenset()
    standard_modules: frozenset[str] = frozenset()  # by their first word
    builtin_methods: frozenset[str] | None = None  # of the language's own types; None if any name may be one
    # For a language without classes and inheritance: its own rule for a tree's sites, in place of the graph's.
    find_targets: Callable[[CodeTree], Callable[[Site, Resolution], Targets]] | None = None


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
        nodes = [node for node in statements(argument_list) if node.type not in self.prefixes]
        return [Argument(node, is_spread=node.type == "spread_element") for node in nodes]

    def binds_receiver(self, call: Node, receiver: DeclaredParameter) -> bool:
        """Whether a call of a method fills its first parameter with the object before the dot."""
        return False

    def is_valid(self, path: str, text: str, root: Node) -> bool:
        return not root.has_error

    def parent_modules(self, folder: str, paths: Sequence[str], package_files: Sequence[str]) -> list[str]:
        """Return the files, among `paths`, that stand for a folder: those that may pass on its files' names."""
        prefix = f"{folder}/" if folder else ""
        stems = {prefix + name for name in package_files}
        return [path for path in paths if path.rpartition(".")[0] in stems]


@dataclass(frozen=True, eq=False)
class BuilderLanguage:
    name: str
    dialects: tuple[Language, ...]  # the plugin's languages whose files it reads
    parse: Callable[[str, bytes], Node]  # from a path and its bytes
    outline: Callable[[str, bytes], Outline]
    files: FileRules
    server: Server
    lay_out: Callable[[CodeTree], Layout]  # so that the server resolves imports as the project does
    calls: CallRules
    ladder: LadderSyntax

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(suffix for dialect in self.dialects for suffix in dialect.suffixes)
