"""What the syntax of one file tells, in any language. Offsets count UTF-8 bytes."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tree_sitter import Node, Parser

from lm_eval_longcode.core.grammars import load_grammar


@functools.cache
def parser_of(package: str, grammar: str = "language") -> Parser:
    """The package is imported late, since `export` and `push` work without the `builder` extra."""
    return Parser(load_grammar(getattr(importlib.import_module(package), grammar)()))


def text_of(node: Node | None) -> str:
    return node.text.decode() if node is not None and node.text else ""


def walk(node: Node, stop: Container[str] = ()) -> Iterator[Node]:
    """Yield the named nodes below `node`, in source order. Those of a `stop` type are given but not entered."""
    stack = node.named_children[::-1]
    while stack:
        current = stack.pop()
        yield current
        if current.type not in stop:
            stack += current.named_children[::-1]


def statements(node: Node | None) -> list[Node]:
    """Return the named children that are no comments."""
    return [child for child in node.named_children if not child.type.endswith("comment")] if node else []


def is_field(node: Node, name: str) -> bool:
    return node.parent is not None and node.parent.child_by_field_name(name) == node


def line_start(data: bytes, offset: int) -> int:
    return data.rfind(b"\n", 0, offset) + 1


def line_end(data: bytes, offset: int) -> int:
    end = data.find(b"\n", offset)
    return len(data) if end < 0 else end


# A special function is called by the language, such as a dunder. A member is stored in an object, not in a class.
Role = Literal["plain", "constructor", "property", "special", "member"]
DEFAULT_EXPORT = "default"
_ATTRIBUTES = ("attribute", "member_expression")  # `a.b`, in Python and in TypeScript


@dataclass(eq=False)
class Class:
    name: str
    at: int  # offset of the name
    bases: list[str]
    doc: tuple[int, int] | None = None  # the docstring, inside its quotes
    qualname: str = ""


@dataclass(eq=False)
class Function:
    path: str
    name: str
    qualname: str
    at: int  # offset of the name
    start: int  # of the line of `def`, or of the declaration
    end: int
    parent: Function | None = None  # the function that it is nested in
    owner: Class | None = None
    role: Role = "plain"
    stub: bool = False  # declares a signature and does nothing
    overload: bool = False
    decorators: list[str] = field(default_factory=list)
    decorated_start: int = 0
    value_at: int = -1  # offset of the arrow or function expression that the name is given to
    signature: tuple[int, int] = (0, 0)  # the parameters and the return type
    doc: tuple[int, int] | None = None
    doc_end: int = 0  # after the closing quotes
    misread: bool = False  # the grammar tripped inside it
    size: int = 0  # statements, nested ones included


@dataclass(eq=False)
class Site:
    """A call, or a mention of a name as a value. `name` is empty where an expression is called."""

    name: str
    at: int
    holder: Function | None  # the innermost named function around it
    is_call: bool
    is_attribute: bool
    in_lambda: bool = False
    receiver: str = ""  # `a` of `a.name`, and of `a.b.name`, if that is a bare name


# Whose attribute is assigned: that of a class or its objects, of an import, of an object literal, or of anything.
Target = Class | Literal["import", "literal", "object"]


@dataclass(eq=False)
class Assignment:
    """An attribute that is given a value which could be called."""

    name: str
    target: Target
    value: range  # its bytes; empty if the attribute is only declared
    is_name: bool  # whether the value is `a` or `a.b`, and nothing more
    in_class_body: bool


@dataclass(frozen=True)
class Resolution:
    """What a name may stand for. If all is empty or false, the server could not tell."""

    functions: tuple[Function, ...] = ()
    classes: tuple[Class, ...] = ()
    value: bool = False  # a variable, parameter, field or interface member of the project
    builtin: bool = False
    library: bool = False
    unresolved_import: bool = False  # from a library that is not installed, or by a layout that we do not know
    places: tuple[tuple[str, int], ...] = ()  # the path and offset of every definition in the tree

    @property
    def outside(self) -> bool:
        """Whether the name is known to be defined outside the tree."""
        return (self.builtin or self.library) and not (self.functions or self.classes or self.value)


class Import(NamedTuple):
    """What one local name was imported as."""

    module: str  # as written
    name: str  # in that module; empty if the local name stands for the module itself
    at: int | None = None  # offset of the name in the import


@dataclass
class Outline:
    functions: list[Function] = field(default_factory=list)
    classes: list[Class] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    misread: bool = False
    strings: set[str] = field(default_factory=set)  # literals that could name a function
    modules: list[str] = field(default_factory=list)  # Python imports, dotted, with the imported name last
    imports: dict[str, Import] = field(default_factory=dict)  # by local name
    # The other names by which other files may import a name of this file or one that it passes on.
    exported_as: list[tuple[str, str]] = field(default_factory=list)  # the exported name, and the original

    def original_name(self, local_name: str) -> str:
        """Return the name by which a local name was imported, or else the name itself."""
        found = self.imports.get(local_name)
        return found.name if found and found.name not in ("", DEFAULT_EXPORT) else local_name


class Scope(NamedTuple):
    """Where in a file a node stands. Its methods add to the file's outline."""

    path: str
    data: bytes
    outline: Outline
    holder: Function | None = None
    owner: Class | None = None
    prefix: str = ""  # of qualified names
    in_lambda: bool = False

    def read(self, root: Node, visit: Callable[[Node, Scope], Visits]) -> Outline:
        """Walk a file's syntax tree. `visit` notes what one node says, and returns the children to visit."""
        self.outline.misread = root.has_error
        stack = [(root, self)]
        while stack:
            stack += reversed(visit(*stack.pop()))
        return self.outline

    def enter_class(self, found: Class) -> Scope:
        """Note a class, and return the scope of its body."""
        found.qualname = self.prefix + found.name
        self.outline.classes.append(found)
        return self._replace(owner=found, prefix=f"{found.qualname}.", in_lambda=False)

    def enter_function(self, name: Node, declaration: Node, form: type[Function] = Function, **facts: Any) -> Scope:
        """Note a function, and return the scope of its body. `facts` are the fields that its language decides."""
        qualname = self.prefix + text_of(name)
        start = line_start(self.data, declaration.start_byte)
        facts = {"end": declaration.end_byte, "parent": self.holder, "owner": self.owner} | facts
        self.outline.functions.append(form(self.path, text_of(name), qualname, name.start_byte, start, **facts))
        return Scope(self.path, self.data, self.outline, self.outline.functions[-1], prefix=f"{qualname}.")

    def note_use(self, target: Node, is_call: bool = False) -> list[Node]:
        """Note a name or `a.b.name` that is read, or any expression that is called. Return what is left to visit."""
        is_attribute = target.type in _ATTRIBUTES
        name = target.named_children[-1] if is_attribute else target
        is_named = is_attribute or name.type.endswith("identifier") or name.type in ("super", "import")
        first = target
        while first.type in _ATTRIBUTES:
            first = first.named_children[0]
        receiver = text_of(first) if is_attribute and first.type == "identifier" else ""
        word = text_of(name) if is_named else ""
        site = Site(word, name.start_byte, self.holder, is_call, is_attribute, self.in_lambda, receiver)
        self.outline.sites.append(site)
        return target.named_children[:1] if is_named else [target]

    def target_of(self, receiver: Node) -> Target:
        """Return whose attribute `receiver.name = ...` assigns."""
        method = self.holder
        while method is not None and method.owner is None:
            method = method.parent
        if method and method.owner and text_of(receiver) in ("self", "cls", "this"):
            return method.owner
        return "import" if text_of(receiver) in self.outline.imports else "object"

    def note_assignment(self, name: Node, target: Target, value: Node | None) -> None:
        is_name = value is not None and value.type in ("identifier", *_ATTRIBUTES)
        span = range(*value.byte_range) if value else range(0)
        word = text_of(name).strip("\"'")
        self.outline.assignments.append(Assignment(word, target, span, is_name, target is self.owner))


Visits = list[tuple[Node, Scope]]
