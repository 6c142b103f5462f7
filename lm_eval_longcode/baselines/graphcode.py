"""The baselines' replies to the GraphCode tasks."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Generator, Iterable, Mapping, Sequence

from lm_eval_longcode.baselines.unused import unused
from lm_eval_longcode.data.sample import Sample
from lm_eval_longcode.prompts.graphcode import MAX_CALLS, reply

Script = Generator[str, str, None]  # yields replies, and is sent the message that answers each
_DEFINITION = (
    r"\b(?:def|function\*?) +(\w+)|(?:const|let) (\w+)\b[^=]*= *(?:async *)?(?:\(|\w+ =>)|"
    r"^\s+(?:(?:async|static|private|public) )*(?!if|for|while|switch|catch)(\w+)\(.*\).*\{$"
)
_CALL = re.compile(r"(\w+)\(")


def _defined(line: str) -> str:
    found = re.search(_DEFINITION, line)
    return next(filter(None, found.groups())) if found else ""


def _names(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (_defined(line) for text in texts for line in text.split("\n")))))


def _place(sample: Sample) -> tuple[str, str]:
    found = re.search(r"Function: `(?:.*\.)?(.+?)`, in (.+)", sample.question)
    return (found[1].lstrip("#"), found[2]) if found else ("", "")


def everything(sample: Sample) -> str:
    return reply(_names([sample.files.get(_place(sample)[1], ""), *sample.files.values()]))


def leftovers(sample: Sample) -> str:
    idle, telling = unused(sample.files.values(), _names(sample.files.values()))
    return reply(telling or idle)


class _Explorer:
    """Calls tools through the text protocol, and keeps one turn for the answer."""

    def __init__(self, turns: int) -> None:
        self.turns = turns - 1

    def call(self, tool: str, arguments: Sequence[Mapping[str, object]], turns: int) -> Generator[str, str, list[str]]:
        results: list[str] = []
        for start in range(0, min(len(arguments), min(turns, self.turns) * MAX_CALLS), MAX_CALLS):
            calls = (json.dumps({"name": tool, "arguments": a}) for a in arguments[start : start + MAX_CALLS])
            answer = yield "".join(f"<tool_call>{call}</tool_call>" for call in calls)
            results += re.findall(r"<tool_result>\n(.*?)\n</tool_result>", answer, re.DOTALL)
            self.turns -= 1
        return results

    def search(
        self, paths: Sequence[str], names: Sequence[str], turns: int
    ) -> Generator[str, str, list[tuple[str, int, str]]]:
        """The path, number and text of the lines that define any function or call one of `names`."""
        pattern = _DEFINITION + (rf"|\b(?:{'|'.join(map(re.escape, names[:10]))})\(" if names else "")
        results = yield from self.call("search_in_file", [{"path": p, "pattern": pattern} for p in paths], turns)
        return [
            (path, int(number), line)
            for path, result in zip(paths, results, strict=False)
            for number, line in re.findall(r"^(\d+): (.*)", result, re.MULTILINE)
        ]


def lexical(sample: Sample, max_turns: int) -> Script:
    """Matches names in the files of the anchor's folder and the one above, as far as the turns go."""
    name, path = _place(sample)
    explorer, depth = _Explorer(max_turns), int(sample.entry.kind[-4])
    folders = list(dict.fromkeys([posixpath.dirname(path), posixpath.dirname(posixpath.dirname(path))]))
    listings = yield from explorer.call("list_directory", [{"path": folder or "."} for folder in folders], 1)
    near = [posixpath.join(f, line) for f, text in zip(folders, listings, strict=False) for line in text.split("\n")]
    paths = list(dict.fromkeys([path, *(other for other in near if other.endswith(("py", "ts", "js")))]))
    found: list[str] = []
    if sample.entry.kind.startswith("upstream"):
        targets = [name]
        for hop in range(depth):
            lines = yield from explorer.search(paths, targets, explorer.turns // (depth - hop))
            targets = _callers(lines, targets)
            found += targets
    else:
        lines = yield from explorer.search(paths, [], explorer.turns - depth + 1)
        spans: dict[str, dict[str, object]] = {}
        for (file, number, line), (next_file, end, _) in zip(lines, [*lines[1:], ("", 0, "")], strict=False):
            last = end - 1 if next_file == file else number + 60
            spans.setdefault(_defined(line), {"path": file, "start_line": number, "end_line": last})
        found = [called for called in dict.fromkeys(_CALL.findall(sample.anchor)) if called in spans and called != name]
        bodies = yield from explorer.call("read_file", [spans[called] for called in found], depth - 1)
        found += [called for called in _CALL.findall(" ".join(bodies)) if called in spans]
    yield reply(list(dict.fromkeys(found)))


def _callers(lines: Sequence[tuple[str, int, str]], targets: Sequence[str]) -> list[str]:
    callers, holder = [], ("", "")
    for path, _, line in lines:
        if defined := _defined(line):
            holder = (path, defined)
        elif holder[0] == path and set(_CALL.findall(line)).intersection(targets):
            callers.append(holder[1])
    return list(dict.fromkeys(callers))
