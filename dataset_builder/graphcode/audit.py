"""The checks of a GraphCode sample. They read the tree's syntax, and ask no language server."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Function
from dataset_builder.graphcode.reach import Destination, SyntaxIndex
from dataset_builder.languages import builder_language_of
from dataset_builder.suite import Tally
from lm_eval_longcode.datasets import Sample
from lm_eval_longcode.suites import KINDS

_last_index: list[SyntaxIndex] = []  # The samples of one tree are audited together.


class Edge(NamedTuple):
    near: Function  # the end that is nearer to the anchor
    far: Function
    verdict: Destination


def check_sample(sample: Sample, siblings: Sequence[Sample]) -> Iterator[str | Tally]:
    anchor = sample.anchor
    index = _index(sample.files, anchor.path)
    anchors = [f for f in index.named.get(anchor.name, ()) if f.path == anchor.path] if index else []
    if not index or not anchors or "".join(anchor.text.split()) not in "".join(sample.files[anchor.path].split()):
        yield f"the anchor {anchor.name} is not defined in {anchor.path}"
        return
    if both := set(sample.gold) & set(sample.neutral):
        yield f"{min(both)} is both gold and neutral"
    yield from _check_edges(sample, index, [f for f in anchors if f.qualname == anchor.qualname] or anchors)


def _index(files: Mapping[str, str], anchor_path: str) -> SyntaxIndex | None:
    language = builder_language_of(anchor_path)
    if language is None:
        return None
    if not _last_index or _last_index[0].tree.texts != files:
        _last_index[:] = [SyntaxIndex(CodeTree(language, files))]
    return _last_index[0]


def _check_edges(sample: Sample, index: SyntaxIndex, anchors: list[Function]) -> Iterator[str | Tally]:
    """Walk out from the anchor, hop by hop, and compare the calls that the syntax shows with the gold."""
    kind = KINDS[sample.entry.kind]
    neighbours = index.callers if kind.direction == "upstream" else index.callees
    # The gold functions of the hop before: those that it certainly holds, and those that it may hold.
    certain, possible = anchors, anchors
    for number, hop in enumerate(sample.hops[: kind.hops], 1):
        edges = [Edge(near, far, verdict) for near in possible for far, verdict in neighbours(near)]
        firm_edges = [edge for edge in edges if edge.near in certain]
        yield from _missing_edges(sample, firm_edges)

        linked = [edge.far for edge in edges if edge.verdict is not Destination.ELSEWHERE]
        possible = [f for f in dict.fromkeys(linked) if f.name in hop.names and f.path in hop.files]
        certain = [edge.far for edge in firm_edges if edge.verdict is Destination.REACHES and edge.far in possible]
        for name in hop.names:
            meant = [function for function in possible if function.name == name]
            if not any(function.path in hop.files for function in index.named.get(name, ())):
                yield f"the gold name {name} is not defined in the tree's hop_{number}_files"
            elif not meant:
                yield f"no call links the gold name {name} to the anchor at hop {number}"
            elif all(_is_interface_member(function, index) for function in meant):
                yield f"the gold name {name} is a member of an interface, and has no body"


def _missing_edges(sample: Sample, edges: Sequence[Edge]) -> Iterator[str | Tally]:
    verb = "calls" if KINDS[sample.entry.kind].direction == "upstream" else "is called by"
    verdicts = defaultdict(set)
    for near, far, verdict in edges:
        verdicts[far.name, near.name].add(verdict)
    for (name, known_name), found in verdicts.items():
        if name in sample.gold or name in sample.neutral:
            yield Tally("GraphCode calls by name that are gold or neutral")
        elif Destination.REACHES in found:
            yield f"{name} {verb} {known_name}, and is neither gold nor neutral"
        elif Destination.UNDECIDED in found:
            yield Tally("GraphCode calls by name that may go to a namesake or a builtin, which syntax cannot tell")
        else:
            yield Tally("GraphCode calls by name that are shown to go elsewhere")


def _is_interface_member(function: Function, index: SyntaxIndex) -> bool:
    bases = function.owner.bases if function.owner else []
    return function.stub and not index.tree.language.calls.structural_bases.isdisjoint(bases)
