"""Downstream: name the functions that the anchor calls, within one or two hops."""

from collections.abc import Sequence
from itertools import zip_longest

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.names import format_answer
from lm_eval_longcode.suites.graphcode.baselines import CALLED_NAME, Explorer, Line
from lm_eval_longcode.suites.graphcode.suite import stratum
from lm_eval_longcode.suites.kind import Script

_LAST_FUNCTION_LINES = 60  # read of a file's last function, whose end no later definition shows


def _lexical(sample: Sample, setup: Setup, hops: int) -> Script:
    """Take the called names that the nearby files define, and then those that their bodies call."""
    explorer = Explorer(sample, setup)
    paths = yield from explorer.nearby_files()
    ranges = _ranges((yield from explorer.search(paths, [], explorer.turns_left - hops + 1)))
    own_name = sample.anchor.name.lstrip("#")
    found = [
        name for name in dict.fromkeys(CALLED_NAME.findall(sample.anchor.text)) if name in ranges and name != own_name
    ]
    bodies = yield from explorer.call("read_file", [ranges[name] for name in found], hops - 1)
    found += [name for name in CALLED_NAME.findall(" ".join(bodies)) if name in ranges]
    yield format_answer(list(dict.fromkeys(found)))


def _ranges(definitions: Sequence[Line]) -> dict[str, dict[str, object]]:
    """Return, for each name, the arguments that make `read_file` show its first definition."""
    ranges: dict[str, dict[str, object]] = {}
    for line, following in zip_longest(definitions, definitions[1:]):
        end = following.number - 1 if following and following.path == line.path else line.number + _LAST_FUNCTION_LINES
        ranges.setdefault(line.defines, {"path": line.path, "start_line": line.number, "end_line": end})
    return ranges


DOWNSTREAM_1HOP = stratum("downstream", 1, "Which functions does `{qualname}` call directly?", _lexical)
DOWNSTREAM_2HOP = stratum(
    "downstream", 2, "Which functions does `{qualname}` call directly, and which do those call?", _lexical
)
