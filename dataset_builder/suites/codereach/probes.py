"""The functions that may stand in a group under a fresh name, and the kinds of probe that ask for them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from dataset_builder.analysis.outline import Function, line_start
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.calls import ParameterFlow
from dataset_builder.excerpts.corpus import Piece
from dataset_builder.excerpts.renaming import replaceable_names
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.core.registry import Registry
from lm_eval_longcode.suites.codeladder.rendering import WORD

FILE_HEADER = re.compile(r"^(?:#|//) File: (.+)\n", re.MULTILINE)
LEAST_SHARE, MOST_SHARE = 0.85, 0.95  # of the window, that a context and its probes take
DEPTH_BINS = 5
DEPTH_SLACK = 400  # characters. A short context has too little other code to place a group exactly.


class PlainFile(NamedTuple):
    path: str
    text: str
    start: int  # in the context, with its header
    end: int


def split_plain_files(context: str) -> list[PlainFile]:
    headers = list(FILE_HEADER.finditer(context))
    ends = [*(header.start() - len(SEPARATOR) for header in headers[1:]), len(context)]
    return [PlainFile(h[1], context[h.end() : end], h.start(), end) for h, end in zip(headers, ends, strict=False)]


def parameter_list(name: Node) -> Node | None:
    """Return the parameters of the function that this node names, or that it is assigned."""
    if name.parent is None:
        return None
    return (name.parent.child_by_field_name("value") or name.parent).child_by_field_name("parameters")


def parameter_key(parameters: str) -> str:
    """Return what two parameter lists have in common if only their layout differs."""
    return "".join(parameters.split()).replace(",)", ")")


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def is_at_depth(before: int, after: int, depth: float) -> bool:
    """Whether a group with so many characters before and after it stands in the same depth bin as `depth`."""
    depth_bin, share = int(depth * DEPTH_BINS), (before + after) / DEPTH_BINS
    return depth_bin * share - DEPTH_SLACK <= before <= (depth_bin + 1) * share + DEPTH_SLACK


MAX_DEFINITION_TOKENS = 160


class CodeSpan(NamedTuple):
    """Some bytes of one piece. The offsets are of its file."""

    piece: Piece
    start: int
    end: int

    @classmethod
    def of(cls, piece: Piece) -> CodeSpan:
        return cls(piece, piece.start, piece.end)

    @property
    def text(self) -> str:
        return self.piece.file.data[self.start : self.end].decode()


@dataclass(frozen=True, eq=False)
class GroupFunction:
    function: Function
    name: CodeSpan
    parameters: CodeSpan  # with the parentheses
    pieces: frozenset[Piece]  # its own, and those of the class around it

    @property
    def parameter_key(self) -> str:
        return parameter_key(self.parameters.text)

    @property
    def nameless_text(self) -> str:
        """What a copy of the function has too, under any name and indentation."""
        piece, data = self.name.piece, self.name.piece.file.data
        return " ".join((data[piece.start : self.name.start] + data[self.name.end : piece.end]).decode().split())


def find_definitions_in(project: ShownProject, dropped: Counter[str]) -> Iterator[GroupFunction]:
    corpus, replaceable = project.corpus, replaceable_names(project.corpus)
    shown = [function for function in corpus.calls.ordinary if function.path in corpus.files]
    sharing = Counter(map(corpus.piece_of, shown))
    for function in shown:
        piece, name = corpus.piece_of(function), function.name.encode()
        parameters = parameter_list(corpus.calls.node_at(function.path, function.at))
        if piece.tokens > MAX_DEFINITION_TOKENS:
            dropped["functions that are too long"] += 1
        elif function.name not in replaceable:
            dropped["functions that must keep their name"] += 1
        elif parameters is None or sharing[piece] > 1:
            dropped["functions that cannot be shown on their own"] += 1
        elif sum(WORD.findall(piece.file.data, p.start, p.end).count(name) for p in _with_containers(piece)) > 1:
            dropped["functions that mention their own name"] += 1
        else:
            yield GroupFunction(
                function,
                name=CodeSpan(piece, function.at, function.at + len(name)),
                parameters=CodeSpan(piece, parameters.start_byte, parameters.end_byte),
                pieces=_with_containers(piece),
            )


def _with_containers(piece: Piece) -> frozenset[Piece]:
    """Imports are left out. They tell nothing of a target, and with them a group would not fit 2k."""
    return frozenset(required for required in piece.required if required.import_statement is None)


class ShownProbe(NamedTuple):
    """A probe and its function, as the audit reads them from a sample's text."""

    name: str
    lead: str
    target: str
    parameters: str  # of the function of that name, with the parentheses
    spaced_context: str  # with single spaces for all white space


@dataclass(frozen=True)
class ProbeKind:
    name: str
    group_tokens: int  # the most that a group's definitions and probes take
    needs: str  # what a function must have, as in "functions without ..."
    # The real code that could make a function's probe, best first.
    spans: Callable[[ShownProject, GroupFunction], Sequence[CodeSpan]]
    check: Callable[[ShownProbe], Iterable[str]]


USUAL_LEAD, LONGEST_LEAD = 160, 450  # bytes


def _callers(project: ShownProject, definition: GroupFunction) -> list[CodeSpan]:
    """Return each caller's text before its first mention of the function, if that is a certain call."""
    corpus, callee, leads = project.corpus, definition.function, []
    for caller in dict.fromkeys(corpus.calls.callers_of(callee)):
        if caller.path not in corpus.files:
            continue
        piece, certain = corpus.piece_of(caller), corpus.calls.certain
        at = min(site.at for site in corpus.calls.sites[caller] if site in certain and certain[site].callee is callee)
        lead = CodeSpan(piece, max(piece.start, line_start(piece.file.data, caller.start)), at)
        is_plain_call = piece.file.data.startswith(b"(", at + len(callee.name.encode()))
        if is_plain_call and lead.end - lead.start <= LONGEST_LEAD and callee.name not in lead.text:
            leads.append(lead)
    return sorted(leads, key=lambda lead: abs(lead.end - lead.start - USUAL_LEAD))


def _check(probe: ShownProbe) -> Iterator[str]:
    if probe.target != probe.name:
        yield f"the target of {probe.name} is not its name"
    if single_spaced(probe.lead) in probe.spaced_context:
        yield f"the caller of {probe.name} stands in the context"


CALL_PROBES = ProbeKind("call", 1880, "a caller that calls them near its start", _callers, _check)


def _parameters(project: ShownProject, definition: GroupFunction) -> list[CodeSpan]:
    """The list must follow the name at once and on one line, so that the stub repeats the definition to the letter."""
    piece, start, end = definition.parameters
    if start != definition.name.end or "\n" in definition.parameters.text:
        return []
    if not ParameterFlow(project.corpus.calls).parameter_names(definition.function):
        return []
    return [CodeSpan(piece, start + len("("), end)]


def _signature_check(probe: ShownProbe) -> Iterator[str]:
    if not probe.lead.endswith(f" {probe.name}("):
        yield f"the stub of {probe.name} does not name it"
    if f"({probe.target}" != probe.parameters:
        yield f"the target of {probe.name} is not its parameter list"


SIGNATURE_PROBES = ProbeKind(
    "signature", 1350, "a named parameter in a list of one line", _parameters, _signature_check
)


# The first chooses its functions first, so the kind that fewer functions suit leads.
PROBE_KINDS = Registry("kind of probe", [CALL_PROBES, SIGNATURE_PROBES])
