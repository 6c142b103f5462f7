"""The checks of a LongCodeU sample. They read its prompt with Python's `ast`."""

import ast
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dataset_builder.languages.python.outline import parse_ast
from dataset_builder.suites.longcodeu.composer import DRA, FAMILIES
from dataset_builder.suites.longcodeu.context import MIN_FUNCTIONS
from dataset_builder.suites.longcodeu.ledger import WINDOW_SHARE
from lm_eval_longcode.core.layout import split_files, split_pages
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.datasets import Sample

Def = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


class ParsedFunction(NamedTuple):
    name: str
    qualname: str
    nested: bool
    overload: bool
    squeezed: str  # its source from `def` on, without white space
    has_docstring: bool


def squeeze(text: str) -> str:
    return "".join(text.split())


def definitions(node: ast.AST, prefix: str = "", nested: bool = False) -> Iterator[tuple[str, bool, Def]]:
    """Yield every function in source order: its qualified name, whether a function holds it, and its node."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Def):
            yield prefix + child.name, nested, child
            yield from definitions(child, f"{prefix}{child.name}.", True)
        elif isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.", nested)
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix, nested)


@functools.lru_cache(maxsize=1024)
def functions_of(text: str) -> list[ParsedFunction] | None:
    """Return None if the text does not parse."""
    tree = parse_ast(text)
    lines = text.split("\n")
    if tree is None:
        return None
    return [
        ParsedFunction(
            name=node.name,
            qualname=qualname,
            nested=nested,
            overload=any(ast.unparse(decorator).rpartition(".")[2] == "overload" for decorator in node.decorator_list),
            squeezed=squeeze("".join(lines[node.lineno - 1 : node.end_lineno])),
            has_docstring=ast.get_docstring(node) is not None,
        )
        for qualname, nested, node in definitions(tree)
    ]


def own_nodes(function: Def) -> Iterator[ast.AST]:
    """Yield the nodes of a function's body, less those of the scopes inside it."""
    stack: list[ast.AST] = list(function.body)
    while stack:
        node = stack.pop()
        yield node
        if not isinstance(node, _SCOPES):
            stack += ast.iter_child_nodes(node)
        elif isinstance(node, Def):  # These run where the inner function is defined.
            stack += [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]


def called_names(nodes: Iterator[ast.AST]) -> set[str]:
    targets = (node.func for node in nodes if isinstance(node, ast.Call))
    return {t.id if isinstance(t, ast.Name) else t.attr for t in targets if isinstance(t, (ast.Name, ast.Attribute))}


def binding_lines(function: Def, variable: str) -> list[int]:
    return sorted(
        node.lineno
        for node in own_nodes(function)
        if (isinstance(node, ast.Name) and node.id == variable and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.ExceptHandler) and node.name == variable)
    )


_DEF_NAME = re.compile(r"def\s+(\w+)")


def check_sample(sample: Sample, siblings: Sequence[Sample]) -> Iterator[str]:
    """Yield the faults of a sample. `siblings` are the samples that share its context."""
    entry = sample.entry
    window = WINDOWS[entry.length or "8k"]
    needed = (entry.prompt_tokens or 0) + entry.max_gen_toks
    if not window / 2 < needed <= WINDOW_SHARE * window:
        yield f"prompt and budget are {needed} tokens, which is outside its bucket"
    if entry.kind != "cu_dfa" and sample.anchor.text not in sample.question:
        yield "the question does not show the anchor"
    if entry.kind == "ldu":
        pages = [
            text for _, title, text in split_pages(sample.context) if title.partition("(")[0] == sample.anchor.text
        ]
        if pages != list(sample.gold):
            yield "gold is not the one page of that name"
        return
    files = dict(split_files(sample.context))
    read = {path: functions_of(text) for path, text in files.items()}
    if broken := [path for path, found in read.items() if found is None]:
        yield f"{broken[0]} does not parse"
        return
    functions = [function for found in read.values() for function in found or ()]
    if len(functions) < MIN_FUNCTIONS:
        yield f"the context holds only {len(functions)} functions"
    if any(function.has_docstring for function in functions):
        yield "a function of the context has a docstring"
    if entry.kind == "cu_p":
        if [f.name for f in functions if f.qualname == f.name] != list(sample.gold):
            yield "gold is not the list of functions outside classes and functions"
    elif entry.kind == "cu_dfa":
        yield from _data_flow(sample, files)
    else:
        yield from _function_gold(sample, functions, siblings)


def _data_flow(sample: Sample, files: dict[str, str]) -> Iterator[str]:
    qualname = sample.anchor.qualname
    path = sample.anchor.path
    variable = sample.anchor.variable
    if not all(part in sample.question for part in (qualname, path, variable)):
        yield "the question does not name the function, its file and the variable"
    text = files.get(path, "")
    found = [node for name, _, node in definitions(parse_ast(text) or ast.Pass()) if name == qualname]
    found = [node for node in found if binding_lines(node, variable)]
    if len(found) != 1:
        yield "the context does not hold exactly one such function that binds the variable"
        return
    lines = [text.split("\n")[number - 1].strip() for number in binding_lines(found[0], variable)]
    if lines != [line.strip() for line in sample.gold] or len(set(lines)) < max(2, len(lines)):
        yield "gold is not the two or more distinct lines that bind the variable"
    if any(isinstance(node, ast.arg) and node.arg == variable for node in ast.walk(found[0])):
        yield "the variable is a parameter"


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def _name(source: str) -> str:
    found = _DEF_NAME.search(source)
    return found[1] if found else ""


def _function_gold(sample: Sample, functions: Sequence[ParsedFunction], siblings: Sequence[Sample]) -> Iterator[str]:
    kind = sample.entry.kind
    sources = {function.squeezed for function in functions}
    for item in (*sample.gold, *sample.neutral):
        if squeeze(item) not in sources:
            yield f"{_name(item) or 'an answer'} does not stand in the context"
    if kind == "cu_sa":
        words, context = _words(sample.anchor.text), _words(sample.context)
        runs = re.findall(r"(?=\b((?:\w+ ){4}\w+))", words) or [words]
        if any(f" {run} " in f" {context} " for run in runs):
            yield "five words in a row of the description stand in the context"
        return
    if any(function.name == _name(sample.anchor.text) for function in functions):
        yield "the anchor, or a namesake, stands in the context"
    # T2 hides the body, which the T1 question on the same context shows.
    shown = [s for s in siblings if s.entry.kind == "dra_t1" and _name(s.anchor.text) == _name(sample.anchor.text)]
    if kind in FAMILIES[DRA] and shown:
        yield from _calls(sample, shown[0].anchor.text, functions)


def _calls(sample: Sample, source: str, functions: Sequence[ParsedFunction]) -> Iterator[str]:
    tree = parse_ast(source)
    if tree is None or not tree.body or not isinstance(anchor := tree.body[0], Def):
        yield "the anchor does not parse as a function"
        return
    direct, anywhere = called_names(own_nodes(anchor)), called_names(ast.walk(anchor))
    for item in sample.gold:
        if _name(item) not in direct:
            yield f"the anchor does not call {_name(item)}"
    accounted = {squeeze(item) for item in (*sample.gold, *sample.neutral)}
    for function in functions:
        is_called = function.name in anywhere and not function.nested and not function.overload
        elsewhere = function.name in sample.resolved_elsewhere
        if is_called and function.squeezed not in accounted and not elsewhere:
            yield f"the anchor calls the name of {function.qualname}, which is not gold, neutral or resolved elsewhere"
