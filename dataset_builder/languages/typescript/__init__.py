"""TypeScript and JavaScript, which one grammar and one server read: their syntax, their files and their calls."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from dataset_builder.analysis.language import (
    BuilderLanguage,
    CallRules,
    CodeTree,
    Container,
    DeclaredParameter,
    FileRules,
    ImportStatement,
    LadderSyntax,
    Lines,
)
from dataset_builder.analysis.outline import Function, statements, text_of, walk
from dataset_builder.languages.typescript.layout import lay_out
from dataset_builder.languages.typescript.outline import parse, script_outline
from dataset_builder.languages.typescript.server import TypeScriptServer
from lm_eval_longcode.languages import typescript

_CLASSES = ("class_declaration", "abstract_class_declaration")
_DOC_LINE = re.compile(rb"^[ \t]*\*?[ \t]*(.*)$", re.MULTILINE)
_END_OF_PROSE = re.compile(rb"@\w|```|#+ |(?i:examples?|usage):")
_NAMED = (
    *_CLASSES,
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
    "method_signature",
    "property_signature",
    "public_field_definition",
    "variable_declarator",
    "interface_declaration",
    "type_alias_declaration",
    "enum_declaration",
)
# Called by name: by the language, streams, events and custom elements, Node, and frameworks that import a file.
_HOOKS = """
toJSON toString toLocaleString valueOf then next return throw
start pull cancel write close abort transform flush
handleEvent connectedCallback disconnectedCallback adoptedCallback attributeChangedCallback
_read _write _writev _transform _flush _final _destroy _construct inspect
activate deactivate getServerSideProps getStaticProps getStaticPaths generateMetadata generateStaticParams
"""


class TypeScriptLadder(LadderSyntax):
    string_contents = frozenset({"string_fragment", "jsx_text", "regex_pattern", "template_string"})
    imports = frozenset({"import_statement", "export_statement"})
    prefixes = frozenset({"decorator"})
    self_names = frozenset({"this", "super"})
    bindings = {  # noqa: RUF012
        **dict.fromkeys(_NAMED, "name"),
        "required_parameter": "pattern",
        "optional_parameter": "pattern",
        "arrow_function": "parameter",
        "catch_clause": "parameter",
        "assignment_expression": "left",
        "augmented_assignment_expression": "left",
        "update_expression": "argument",
        "for_in_statement": "left",
    }
    member_accesses = frozenset({"member_expression"})
    field_markers = frozenset({"accessibility_modifier", "readonly"})
    opaque = frozenset({"arguments", "statement_block", "formal_parameters", "class_body", "interface_body", "object"})
    near_bare = frozenset({"parenthesized_expression", "as_expression", "non_null_expression", "satisfies_expression"})
    own_module = re.compile(r"[.~#$]|@/")
    hooks = re.compile("|".join(_HOOKS.split()))

    def kept_names(self, tree: CodeTree) -> set[str]:
        """JSX tells a component by its capital. Whoever is given an object decides what its members are called."""
        return {f.name for f in tree.functions if f.name[:1].isupper() or f.role == "member"}

    def imported_names(self, tree: CodeTree) -> Iterator[tuple[str, str]]:
        for path, text in tree.texts.items():
            for node in walk(tree.language.parse(path, text.encode())):
                if source := node.child_by_field_name("source"):  # of an `import` or an `export`
                    module = text_of(source)[1:-1]
                    yield module, ""
                    yield from ((module, text_of(name)) for name in walk(node) if name.type == "identifier")
                elif text_of(node.child_by_field_name("function")) in ("require", "import"):
                    strings = (inner for inner in walk(node) if inner.type == "string_fragment")
                    yield from ((text_of(string), "") for string in strings)

    def descriptions(self, path: str, data: bytes) -> dict[str, Lines]:
        found: dict[str, Lines] = {}
        for function in script_outline(path, data).functions:
            if lines := _doc_comment_before(data, function.start):
                found.setdefault(function.qualname, lines)  # The first overload has the general description.
        return found

    def container(self, node: Node) -> Container | None:
        declaration = node.child_by_field_name("declaration") or node
        if declaration.type == "expression_statement":
            declaration = declaration.named_children[0]
        body = declaration.child_by_field_name("body")
        if body is None or declaration.type not in (*_CLASSES, "internal_module"):
            return None
        return Container(text_of(declaration.child_by_field_name("name")) if declaration.type in _CLASSES else "", body)

    def import_statement(self, node: Node) -> ImportStatement | None:
        """An `export` of names that are declared elsewhere counts as one too."""
        if node.type not in ("import_statement", "export_statement") or node.child_by_field_name("declaration"):
            return None
        value = node.child_by_field_name("value")
        if value is not None and value.type != "identifier":
            return None
        names = [text_of(child) for child in walk(node) if child.type == "identifier"]
        is_wildcard = any(child.type == "*" for child in node.children)
        return ImportStatement("wildcard" if is_wildcard else "import", names)

    def parameters(self, function: Node) -> list[DeclaredParameter]:
        if lone := function.child_by_field_name("parameter"):
            return [DeclaredParameter(text_of(lone))]
        found = []
        for node in statements(function.child_by_field_name("parameters")):
            pattern = node.child_by_field_name("pattern") or node
            if pattern.type != "this":  # That only declares a type.
                name = text_of(pattern) if pattern.type == "identifier" else None
                found.append(DeclaredParameter(name, is_variadic=pattern.type == "rest_pattern"))
        return found


def _doc_comment_before(data: bytes, offset: int) -> Lines:
    """Return the prose lines of the `/** ... */` that ends on the line before `offset`."""
    end = len(data[:offset].rstrip())
    start = data.rfind(b"/*", 0, end)
    if not data.endswith(b"*/", 0, end) or not data.startswith(b"/**", start) or data.count(b"\n", end, offset) > 1:
        return []
    start += len(b"/**")
    lines = []
    for line in _DOC_LINE.finditer(data[start : end - len(b"*/")]):
        if _END_OF_PROSE.match(line[1]):
            break
        if line[1].strip():
            lines.append((start + line.start(1), start + line.end(1)))
    return lines


_GENERATED = re.compile(r"\.min\.js$|\.d\.[mc]?ts$")
_OUTPUT_FOLDER = re.compile(r"dist([-_.]\w+)?|umd")
_BUNDLE = re.compile(r"\.(bundle|umd|iife)\.\w+$")


class ScriptFiles(FileRules):
    # `extends` may name any JSON file, so the usual words for a shared one are taken too.
    config_names = (
        "package.json",
        "pnpm-workspace.yaml",
        *(f"*{word}*.json" for word in ("config", "base", "paths", "shared", "common", "alias")),
    )

    def path_fault(self, path: str, in_package: bool) -> str | None:
        if {"benchmarks", "examples"}.intersection(path.split("/")[:-1]):
            return "example or tooling"
        return "generated" if _GENERATED.search(path) else None

    def is_compiled(self, path: str, paths: Collection[str]) -> bool:
        folders = path.split("/")[:-1]
        outside_src = folders[: folders.index("src")] if "src" in folders else folders
        if any(_OUTPUT_FOLDER.fullmatch(folder) for folder in outside_src):
            return True
        if not path.endswith(typescript.JAVASCRIPT.suffixes):
            return False
        stem = path.rpartition(".")[0]
        sources = [f"{stem}{suffix}" for suffix in (".d.ts", ".d.mts", ".d.cts", ".ts", ".tsx")]
        if folders:  # such as lib/a.js of src/a.ts
            sources += [f"src/{stem.partition('/')[2]}{suffix}" for suffix in typescript.TYPESCRIPT.suffixes]
        return "dist" in folders or bool(_BUNDLE.search(path)) or any(source in paths for source in sources)


_CALLED_BY_THE_LANGUAGE = {"toString", "toJSON", "valueOf", "then", "catch", "finally", "next"}
_STANDARD = {"forEach", "map", "filter", "set", "all", "any", "min", "max", "open", "eval", "require"}
_BUILTIN_METHODS = """
abs add all allSettled any apply assign at bind call catch ceil clear compare compile concat construct create delete
deref difference endsWith entries every exec exchange fill filter finally find findIndex findLast findLastIndex flat
flatMap floor for forEach format freeze from fromEntries get groupBy has includes indexOf intersection is isArray
isFinite isInteger join keys load log map match matchAll max min next normalize notify now of padEnd padStart parse
pop push race random reduce register reject repeat replace replaceAll resize resolve return reverse round search
seal select set shift sign slice some sort splice split startsWith store stringify substring take test then throw
toArray toJSON toLowerCase toString toUpperCase transfer trim union unregister unshift valueOf values wait with
"""

_PROTOCOL_METHODS = {"toString", "toJSON", "valueOf", "then", "next", "return", "throw"}
# Those of a proxy's handler. `get` and `set` also make a property's descriptor.
_TRAPS = re.compile(
    r"get|set|has|apply|construct|ownKeys|(define|delete)Property|[gs]etPrototypeOf|getOwnPropertyDescriptor"
)


def _is_implicit(function: Function) -> bool:
    is_handler = function.role == "member" or bool(function.owner and "ProxyHandler" in function.owner.bases)
    if is_handler and _TRAPS.fullmatch(function.name):
        return True
    return function.role == "special" or (function.name in _PROTOCOL_METHODS and (is_handler or bool(function.owner)))


TYPESCRIPT = BuilderLanguage(
    name="typescript",
    dialects=(typescript.TYPESCRIPT, typescript.JAVASCRIPT),
    parse=parse,
    outline=script_outline,
    files=ScriptFiles(),
    server=TypeScriptServer(),
    lay_out=lay_out,
    ladder=TypeScriptLadder(),
    calls=CallRules(
        builtin_names=frozenset(_CALLED_BY_THE_LANGUAGE | _STANDARD),
        own_constructor_calls=frozenset({"super"}),
        interface_members_are_values=True,
        is_implicit=_is_implicit,
        self_names=frozenset({"this"}),
        standard_modules=frozenset({"node"}),
        builtin_methods=frozenset(_BUILTIN_METHODS.split()),
    ),
)
