"""Python: its syntax for CodeLadder, which files are a project's own code, and how its calls are judged."""

import builtins
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from tree_sitter import Node

from dataset_builder.analysis.language import (
    Argument,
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
from dataset_builder.analysis.outline import statements, text_of, walk
from dataset_builder.languages.python.layout import lay_out
from dataset_builder.languages.python.outline import (
    IMPORTS,
    imported_names,
    parse,
    parse_ast,
    python_outline,
    syntax_error,
)
from dataset_builder.languages.python.server import Pyright
from dataset_builder.languages.python.units import description_span, docstring_edits
from lm_eval_longcode.core.layout import Edit
from lm_eval_longcode.languages import python

_DEFINITIONS = ("function_definition", "class_definition")
_SPLATS = ("list_splat_pattern", "dictionary_splat_pattern")
# The standard library calls these on any object that has them.
_PROTOCOL_METHODS = """
read readable readinto readline readlines write writable writelines flush close aclose seek seekable tell truncate
fileno isatty keys items values send throw asend athrow find_spec create_module exec_module invalidate_caches
"""


class PythonLadder(LadderSyntax):
    string_contents = frozenset({"string_content"})
    imports = frozenset(IMPORTS)
    empty_body = "..."
    self_names = frozenset({"self", "cls", "super"})
    bindings = {  # noqa: RUF012
        "assignment": "left",
        "augmented_assignment": "left",
        "named_expression": "name",
        "for_statement": "left",
        "for_in_clause": "left",
        "as_pattern": "alias",
        "function_definition": "name",
        "class_definition": "name",
        "default_parameter": "name",
        "typed_default_parameter": "name",
        "typed_parameter": None,
        "parameters": None,
        "lambda_parameters": None,
    }
    member_accesses = frozenset({"attribute"})
    opaque = frozenset({"argument_list", "block", "parameters", "lambda"})
    near_bare = frozenset({"parenthesized_expression"})
    own_module = re.compile(r"\.")
    hooks = re.compile("|".join([r"_\w+_", r"pytest_\w+", *_PROTOCOL_METHODS.split()]))
    export_lists = frozenset({"__all__"})

    def removals(self, path: str, data: bytes, root: Node) -> list[Edit]:
        return docstring_edits(data, root)

    def kept_names(self, tree: CodeTree) -> set[str]:
        """A function whose name has a capital stands in for a class. `pluggy` calls a `hookimpl` by its name."""
        return {f.name for f in tree.functions if f.name[:1].isupper() or "hookimpl" in f.decorators}

    def imported_names(self, tree: CodeTree) -> Iterator[tuple[str, str]]:
        for outline in tree.outlines.values():
            for dotted in outline.modules:
                module, dot, name = dotted.rpartition(".")
                yield module + dot, name

    def descriptions(self, path: str, data: bytes) -> dict[str, Lines]:
        return {f.qualname: [description_span(f, data)] for f in python_outline(path, data).functions if f.doc}

    def container(self, node: Node) -> Container | None:
        definition = node.child_by_field_name("definition") or node
        if definition.type != "class_definition":
            return None
        return Container(text_of(definition.child_by_field_name("name")), definition.named_children[-1])

    def import_statement(self, node: Node) -> ImportStatement | None:
        """An `if` or a `try` that imports, and defines no function or class, counts as one too."""
        inside = list(walk(node, _DEFINITIONS)) if node.type in ("if_statement", "try_statement") else []
        imports = [statement for statement in (node, *inside) if statement.type in IMPORTS]
        if not imports or any(child.type in _DEFINITIONS for child in inside):
            return None
        has_wildcard = any(statement.named_children[-1].type == "wildcard_import" for statement in imports)
        names = [name for statement in imports for name, _ in imported_names(statement)]
        return ImportStatement("wildcard" if has_wildcard else "import", names)

    def parameters(self, function: Node) -> list[DeclaredParameter]:
        found: list[DeclaredParameter] = []
        for node in statements(function.child_by_field_name("parameters")):
            if node.type == "positional_separator":
                continue
            target = node.named_children[0] if node.type.endswith("_parameter") else node
            if target.type in _SPLATS or target.type == "keyword_separator":
                found.append(DeclaredParameter(None, is_variadic=True))
            else:
                name = text_of(target)
                found.append(DeclaredParameter(name, is_receiver=not found and name in self.self_names))
        return found

    def arguments(self, argument_list: Node) -> list[Argument]:
        if argument_list.type != "argument_list":  # a lone generator expression
            return [Argument(argument_list)]
        found = []
        for node in argument_list.named_children:
            if node.type == "keyword_argument":
                found.append(Argument(node.named_children[-1], keyword=text_of(node.named_children[0])))
            else:
                found.append(Argument(node, is_spread=node.type == "list_splat"))
        return found

    def binds_receiver(self, call: Node, receiver: DeclaredParameter) -> bool:
        """`Base.method(self, x)` does not."""
        callee = call.named_children[0]
        if callee.type != "attribute":
            return False
        holder = callee.named_children[0]
        is_class = holder.type != "call" and text_of(holder).rpartition(".")[2].lstrip("_")[:1].isupper()
        is_constant = text_of(holder).isupper()
        return receiver.name == "cls" or not is_class or is_constant

    def is_valid(self, path: str, text: str, root: Node) -> bool:
        return not root.has_error and parse_ast(text) is not None


_TEST = re.compile(r".*_tests?\.py|tests?\.py|conftest\.py")
_TOOLING = re.compile(r"setup\.py|\w+_build\.py|noxfile\.py|conf\.py")
_GENERATED = re.compile(r".*_pb2(_grpc)?\.py")


class PythonFiles(FileRules):
    def packages(self, paths: Collection[str]) -> set[str]:
        return {str(PurePosixPath(path).parent) for path in paths if PurePosixPath(path).name == "__init__.py"}

    def test_folders(self, paths: Collection[str]) -> set[str]:
        """Return the top folders with a name such as `t`, in which most files are tests."""
        balance: Counter[str] = Counter()
        for path in map(PurePosixPath, paths):
            if path.suffix == ".py" and path.name != "__init__.py" and len(path.parts) > 1:
                balance[path.parts[0]] += 1 if path.name.startswith("test_") else -1
        return {folder for folder, excess in balance.items() if excess > 0 and len(folder) <= 2}

    def path_fault(self, path: str, in_package: bool) -> str | None:
        name = PurePosixPath(path).name
        if _TEST.fullmatch(name):
            return "test"
        if _TOOLING.fullmatch(path) and not in_package:
            return "example or tooling"
        return "generated" if _GENERATED.fullmatch(name) else None

    def syntax_errors(self, texts: Mapping[str, str]) -> dict[str, str]:
        return {path: error for path, text in texts.items() if (error := syntax_error(text))}


_INTERACTIVE = {"help", "exit", "quit", "credits", "license", "copyright"}
_METHOD_DECORATORS = {"staticmethod", "classmethod", "abstractmethod", "override", "final"}
_WRAPPERS = {"cache", "lru_cache", "contextmanager", "asynccontextmanager", "mypyc_attr", "no_type_check"}
_BUILTIN_TYPES = [value for value in vars(builtins).values() if isinstance(value, type)]

PYTHON = BuilderLanguage(
    name="python",
    dialects=(python.PYTHON,),
    parse=parse,
    outline=python_outline,
    files=PythonFiles(),
    server=Pyright(),
    lay_out=lay_out,
    ladder=PythonLadder(),
    calls=CallRules(
        builtin_names=frozenset(name for name in dir(builtins) if name.islower()) - _INTERACTIVE,
        transparent_decorators=frozenset(_METHOD_DECORATORS | _WRAPPERS),
        own_constructor_calls=frozenset({"cls"}),
        inert_calls=frozenset({"super"}),
        empty_bases=frozenset({"object", "ABC", "Generic", "Protocol"}),
        structural_bases=frozenset({"Protocol"}),
        self_names=frozenset({"self", "cls"}),
        standard_modules=frozenset(sys.stdlib_module_names),
        builtin_methods=frozenset(name for kind in _BUILTIN_TYPES for name in dir(kind)),
    ),
)
