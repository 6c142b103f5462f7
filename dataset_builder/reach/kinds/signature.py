"""Signature: a stub names a function, and the target is its parameter list."""

from __future__ import annotations

from collections.abc import Iterator

from dataset_builder.ladder.code.parameters import ParameterFlow
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.reach.definitions import CodeSpan, GroupFunction
from dataset_builder.reach.kinds.kind import ProbeKind, ShownProbe


def _parameters(project: ShownProject, definition: GroupFunction) -> list[CodeSpan]:
    """The list must follow the name at once and on one line, so that the stub repeats the definition to the letter."""
    piece, start, end = definition.parameters
    if start != definition.name.end or "\n" in definition.parameters.text:
        return []
    if not ParameterFlow(project.corpus.calls).parameter_names(definition.function):
        return []
    return [CodeSpan(piece, start + len("("), end)]


def _check(probe: ShownProbe) -> Iterator[str]:
    if not probe.lead.endswith(f" {probe.name}("):
        yield f"the stub of {probe.name} does not name it"
    if f"({probe.target}" != probe.parameters:
        yield f"the target of {probe.name} is not its parameter list"


SIGNATURE_PROBES = ProbeKind("signature", 1350, "a named parameter in a list of one line", _parameters, _check)
