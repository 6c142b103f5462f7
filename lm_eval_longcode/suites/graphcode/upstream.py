"""Upstream: name the functions that call the anchor, within one or two hops."""

from collections.abc import Sequence

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.names import format_answer
from lm_eval_longcode.suites.graphcode.baselines import CALLED_NAME, Explorer, Line
from lm_eval_longcode.suites.graphcode.suite import stratum
from lm_eval_longcode.suites.kind import Script


def _lexical(sample: Sample, setup: Setup, hops: int) -> Script:
    """Search the nearby files for calls of the anchor's name, and then of its callers' names."""
    explorer = Explorer(sample, setup)
    paths = yield from explorer.nearby_files()
    found: list[str] = []
    targets = [sample.anchor.name.lstrip("#")]
    for hop in range(hops):
        lines = yield from explorer.search(paths, targets, explorer.turns_left // (hops - hop))
        targets = _callers(lines, targets)
        found += targets
    yield format_answer(list(dict.fromkeys(found)))


def _callers(lines: Sequence[Line], targets: Sequence[str]) -> list[str]:
    """A call belongs to the last definition before it in its file."""
    callers = []
    definition: Line | None = None
    for line in lines:
        if line.defines:
            definition = line
        elif definition and definition.path == line.path and set(CALLED_NAME.findall(line.text)).intersection(targets):
            callers.append(definition.defines)
    return list(dict.fromkeys(callers))


UPSTREAM_1HOP = stratum("upstream", 1, "Which functions call `{qualname}` directly?", _lexical)
UPSTREAM_2HOP = stratum(
    "upstream", 2, "Which functions call `{qualname}` directly, and which functions call those?", _lexical
)
