"""What the syntax of one file tells, in either language. Offsets count UTF-8 bytes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from tree_sitter import Node

from dataset_builder.analysis.syntax import parse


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
    role: str = "plain"  # or constructor, property, special (a dunder), member (of an object)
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
    holder: Function | None
    is_call: bool
    is_attribute: bool
    in_lambda: bool = False


@dataclass
class Outline:
    functions: list[Function] = field(default_factory=list)
    classes: list[Class] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    misread: bool = False
    strings: set[str] = field(default_factory=set)  # literals that could name a function
    modules: list[str] = field(default_factory=list)  # Python imports, dotted, with the imported name last
    imported: dict[str, str] = field(default_factory=dict)  # local name: the name that it was imported by


Scope = tuple[Function | None, Class | None, str, bool]  # function, class, qualified prefix, in an anonymous function
Visit = Callable[[Node, Scope, Outline, str, bytes], list[tuple[Node, Scope]]]


def read_outline(path: str, data: bytes, visit: Visit) -> Outline:
    """`visit` notes what one node says, and returns the children to visit."""
    root = parse(path, data)
    outline = Outline(misread=root.has_error)
    stack: list[tuple[Node, Scope]] = [(root, (None, None, "", False))]
    while stack:
        node, scope = stack.pop()
        stack += reversed(visit(node, scope, outline, path, data))
    return outline
