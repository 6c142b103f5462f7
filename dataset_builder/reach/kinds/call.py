"""Call: a real caller's text runs up to the place of a call, and the target is the callee's name."""

from __future__ import annotations

from collections.abc import Iterator

from dataset_builder.analysis.syntax import line_start
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.reach.definitions import CodeSpan, GroupFunction
from dataset_builder.reach.kinds.kind import ProbeKind, ShownProbe
from dataset_builder.reach.reading import single_spaced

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
