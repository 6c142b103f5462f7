"""How Rust is cut into excerpts and renamed, and how a path is followed through `use` and `mod`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from tree_sitter import Node

from dataset_builder.analysis.definitions import Place
from dataset_builder.analysis.language import (
    CodeTree,
    Container,
    DeclaredParameter,
    ImportStatement,
    LadderSyntax,
    Lines,
)
from dataset_builder.analysis.outline import line_end, line_start, statements, text_of, walk
from dataset_builder.languages.rust.crates import Crate, Module, find_crates
from dataset_builder.languages.rust.outline import (
    ATTRIBUTES,
    COMMENTS,
    FUNCTIONS,
    MACROS,
    TYPES,
    RustClass,
    RustFunction,
    RustOutline,
    attribute_text,
    attributed,
    attributes_of,
    defines_function,
    is_self,
    parse,
    preamble,
    rust_outline,
    test_ranges,
    type_name,
    used_names,
)
from lm_eval_longcode.core.layout import Edit

_NAMED = (*FUNCTIONS, *TYPES, "trait_item", "const_item", "static_item", "field_declaration", "enum_variant")
_WITH_PATTERN = ("parameter", "let_declaration", "let_condition", "for_expression", "match_arm")
_DOC_ATTRIBUTE = re.compile(r"(cfg_attr\(.*,)?doc=.*")
_END_OF_PROSE = re.compile(rb"```|#+ |\[[^\]]+\]: |(?i:examples?|usage|args|arguments|returns|raises|parameters):?\s*$")
# A trait is imported for its methods, and its own name need not be written again.
_TRAIT_METHODS = {"Context": ("context", "with_context")}

# Names are replaced by spelling, and these words have another meaning too. So have short ones, as in `b"\n"`.
_ALSO_SYNTAX = (
    *("default", "union", "raw", "safe", "gen", "try", "bool", "char", "str", "usize", "isize", "f32", "f64"),
    *(f"{sign}{bits}" for sign in "iu" for bits in (16, 32, 64, 128)),
    *("block", "expr", "ident", "item", "lifetime", "literal", "meta", "pat", "path", "stmt", "vis"),
)


class RustLadder(LadderSyntax):
    comments = frozenset(COMMENTS)
    string_contents = frozenset({"string_content"})
    imports = frozenset({"use_declaration"})
    prefixes = frozenset({"attribute_item"})
    self_names = frozenset({"self", "Self"})
    bindings = {  # noqa: RUF012
        **dict.fromkeys(_NAMED, "name"),
        **dict.fromkeys(_WITH_PATTERN, "pattern"),
        "closure_parameters": None,
        "tuple_pattern": None,
        "reference_pattern": None,
        "mut_pattern": None,
        "tuple_struct_pattern": None,
        "field_pattern": "name",
        "assignment_expression": "left",
        "compound_assignment_expr": "left",
    }
    member_accesses = frozenset({"field_expression"})
    opaque = frozenset(
        {
            "arguments",
            "block",
            "parameters",
            "declaration_list",
            "field_declaration_list",
            "field_initializer_list",
            "enum_variant_list",
            "type_parameters",
            "where_clause",
            "lifetime",
            "attribute_item",
        }
    )
    near_bare = frozenset(
        {"reference_expression", "unary_expression", "parenthesized_expression", "type_cast_expression"}
    )
    unparsed = frozenset({"token_tree"})
    own_module = re.compile(r"(crate|self|super)\b")
    hooks = re.compile(r"__\w+__|main")  # PyO3 gives the first to Python
    inherits_methods = False

    def removals(self, path: str, data: bytes, root: Node) -> list[Edit]:
        """Remove tests, `#[doc]`, and the macros that define functions, which no answer could name with certainty."""
        ranges = test_ranges(root)
        for node in walk(root, stop=MACROS):
            if node.type in ATTRIBUTES and _DOC_ATTRIBUTE.fullmatch(attribute_text(node)):
                ranges.append((node.start_byte, node.end_byte))
            elif node.type in MACROS and defines_function(node):
                whole = node.parent if node.parent and node.parent.type == "expression_statement" else node
                if whole.parent is None or whole.parent.type not in ("source_file", "declaration_list"):
                    continue
                end = whole.end_byte + 1 if data.startswith(b";", whole.end_byte) else whole.end_byte
                ranges.append(([*attributes_of(whole), whole][0].start_byte, end))
        return [_remove_lines(data, start, end) for start, end in ranges]

    def kept_names(self, tree: CodeTree) -> set[str]:
        """Keep the methods that a trait from outside declares, or that a type from outside gets from a trait."""
        functions = [f for f in tree.functions if isinstance(f, RustFunction)]
        classes = [c for outline in tree.outlines.values() for c in outline.classes if isinstance(c, RustClass)]
        own_types = {found.name for found in classes if not found.is_impl}
        declared = {(f.trait, f.name) for f in functions if isinstance(f.owner, RustClass) and f.owner.is_trait}
        kept = set(_ALSO_SYNTAX)
        for function in functions:
            is_foreign = function.trait and (function.trait, function.name) not in declared
            has_foreign_type = function.owner is not None and function.owner.name not in own_types
            is_external = function.stub and function.owner is None  # of an `extern` block
            is_odd = len(function.name) < 3 or "#" in function.name or function.name[:1].isupper()
            if is_foreign or has_foreign_type or is_external or is_odd:
                kept.add(function.name)
        return kept

    def imported_names(self, tree: CodeTree) -> Iterator[tuple[str, str]]:
        for outline in cast(dict[str, RustOutline], tree.outlines).values():
            for used in outline.uses:
                parts = used.path if used.local != "*" else (*used.path, "")
                yield "::".join(parts[:-1]), parts[-1]

    def router(self, tree: CodeTree) -> Router:
        return Router(tree)

    def value_nodes(self, binder: Node) -> list[Node]:
        """A name in a pattern gets its type from what is matched, or from the call that its closure is given to."""
        node = binder
        while node.parent is not None and node.type.endswith("_pattern"):
            node = node.parent
        variant = binder.child_by_field_name("type") if binder.type == "tuple_struct_pattern" else None
        if binder.type == "field_pattern" and binder.parent is not None:  # `Type { field }`
            return [binder.parent.children[0], binder.children[0]]
        if variant is not None and variant.type == "scoped_identifier":
            return [variant]
        if node.type == "match_arm":
            return _field_above(node, "match_expression", "value")
        if node.type == "closure_parameters":
            return _field_above(node, "call_expression", "function")
        return []

    def descriptions(self, path: str, data: bytes) -> dict[str, Lines]:
        root = parse(path, data)
        found = {}
        for function in rust_outline(path, data).functions:
            name = root.descendant_for_byte_range(function.at, function.at + 1)
            if function.parent is None and name and name.parent and (lines := _doc_comment(name.parent, data)):
                found[function.qualname] = lines
        return found

    def container(self, node: Node) -> Container | None:
        body = node.child_by_field_name("body")
        if body is None or node.type not in ("impl_item", "trait_item", "mod_item"):
            return None
        if node.type == "mod_item":
            return Container("", body)
        return Container(type_name(node.child_by_field_name("type") or node.child_by_field_name("name")), body)

    def import_statement(self, node: Node) -> ImportStatement | None:
        if node.type == "mod_item" and node.child_by_field_name("body") is None:
            return ImportStatement("module", [text_of(node.child_by_field_name("name"))])
        if node.type != "use_declaration":
            return None
        used = list(used_names(statements(node)[-1]))
        names = [name.local for name in used if name.local not in ("*", "_")]
        names += [method for name in used for method in _TRAIT_METHODS.get(name.path[-1], ())]
        return ImportStatement("wildcard" if any(name.local == "*" for name in used) else "import", names)

    def parameters(self, function: Node) -> list[DeclaredParameter]:
        found = []
        for node, _ in attributed(function.child_by_field_name("parameters") or function):
            pattern = node.child_by_field_name("pattern") or node
            if is_self(node):
                found.append(DeclaredParameter("self", is_receiver=True))
            else:
                found.append(DeclaredParameter(text_of(pattern) if pattern.type == "identifier" else None))
        return found

    def binds_receiver(self, call: Node, receiver: DeclaredParameter) -> bool:
        """`value.method(x)` does, and `Type::method(value, x)` does not."""
        target = call.children[0]
        return (target.children[0] if target.type == "generic_function" else target).type == "field_expression"

    def parent_modules(self, folder: str, paths: Sequence[str], package_files: Sequence[str]) -> list[str]:
        beside = [path for path in paths if path == f"{folder}.rs"]
        return beside + super().parent_modules(folder, paths, package_files)


def _field_above(node: Node, kind: str, field: str) -> list[Node]:
    while node.parent is not None and node.type != kind:
        node = node.parent
    return node.children_by_field_name(field)


def _remove_lines(data: bytes, start: int, end: int) -> Edit:
    """Remove a range, and its lines too if they hold nothing else."""
    first, last = line_start(data, start), line_end(data, end)
    if data[first:start].strip() or data[end:last].strip():
        return start, end, ""
    return first, min(last + 1, len(data)), ""


def _doc_comment(item: Node, data: bytes) -> Lines:
    """Return the prose lines of the `///` comments before an item, up to the first heading or example."""
    lines = []
    for comment in preamble(item):
        line = re.compile(rb"///(?!/)[ \t]*(.*)").match(data, comment.start_byte)
        if line and _END_OF_PROSE.match(line[1]):
            break
        if line and line[1].strip():
            lines.append(line.span(1))
    return lines


_PATH = re.compile(r"\w+(?:::\w+)*")
Seen = frozenset[tuple[str, str]]  # the names that are being looked up, each after its file


class Route(NamedTuple):
    steps: tuple[Place, ...]
    module: str | None  # the file, if the route ends at a module


class Router:
    """An inline module counts as part of its file. Where `#[cfg]` gives several routes, all are taken."""

    def __init__(self, tree: CodeTree) -> None:
        self._outlines = cast(dict[str, RustOutline], tree.outlines)
        self._homes: dict[str, tuple[Crate, Module]] = {}
        self._members: defaultdict[tuple[str, str], list[Route]] = defaultdict(list)  # by file and name
        for crate in find_crates(tree.texts, tree.config, tree.folder_name):
            for module in crate.modules:
                self._homes.setdefault(module.path, (crate, module))
                if module.parent and module.declaration:
                    step = Place(module.parent.path, module.declaration.at)
                    self._members[step.path, module.declaration.name].append(Route((step,), module.path))
        for path, outline in self._outlines.items():
            for function in outline.functions:
                if function.owner is None and function.parent is None:
                    self._members[path, function.name].append(Route((Place(path, function.at),), None))
            classes = cast(list[RustClass], outline.classes)
            for found in classes:
                if not found.is_impl:
                    # A type has the methods of what it dereferences to.
                    offsets = [found.at, *(c.target_at for c in classes if c.name == found.name and c.target_at)]
                    self._members[path, found.name].append(Route(tuple(Place(path, at) for at in offsets), None))

    def __call__(self, path: str, code: str, name: str) -> set[Place]:
        written = {tuple(found.split("::")) for found in _PATH.findall(code) if name in found}
        paths = [parts[: parts.index(name) + 1] for parts in written if name in parts]
        return {step for parts in paths for route in self._follow(path, parts, frozenset()) for step in route.steps}

    def _follow(self, path: str, parts: Sequence[str], seen: Seen) -> list[Route]:
        crate, _ = self._homes[path]
        routes = list(self._look_up(path, parts[0], seen))
        if not routes and parts[0] in crate.dependencies:
            routes = [Route((), crate.dependencies[parts[0]].root)]
        for part in parts[1:]:
            routes = [longer for route in routes for longer in self._extend(route, part, seen)]
        return routes

    def _extend(self, route: Route, name: str, seen: Seen) -> list[Route]:
        if route.module is None:  # What follows a type's name, such as a variant, is defined with the type.
            return [route]
        return [Route(route.steps + last.steps, last.module) for last in self._look_up(route.module, name, seen)]

    def _look_up(self, path: str, name: str, seen: Seen) -> Iterator[Route]:
        crate, module = self._homes[path]
        relatives = {"crate": crate.root, "self": path, "super": module.parent.path if module.parent else path}
        if name in relatives:
            yield Route((), relatives[name])
        elif (path, name) in self._members:
            yield from self._members[path, name]
        elif (path, name) not in seen:
            yield from self._imported(path, name, seen | {(path, name)})

    def _imported(self, path: str, name: str, seen: Seen) -> Iterator[Route]:
        uses = self._outlines[path].uses
        paths = [(use.at, use.path) for use in uses if use.local == name]
        if not paths and (path, "*") not in seen:
            for use in (use for use in uses if use.local == "*" and len(use.path) > 1):
                for glob in self._follow(path, use.path[:-1], seen | {(path, "*")}):
                    if glob.module is not None:
                        yield from self._extend(Route((Place(path, use.at), *glob.steps), glob.module), name, seen)
        for at, parts in paths:
            # A library's name may be passed on too, as with `pub use anyhow::Result`.
            for route in self._follow(path, parts, seen) or [Route((), None)]:
                yield Route((Place(path, at), *route.steps), route.module)
