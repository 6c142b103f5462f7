"""Gives the `imports` baseline its files: all of a context at once, or those that it finds and reads with tools."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.kinds.codeladder.reading import Index
from lm_eval_longcode.kinds.tool_caller import Steps, ToolCaller

_NAMES_PER_SEARCH = 12
_NEXT_MATCH = re.compile(r"\n\[Left out: .* start=(\d+)\.\]$")
_NEXT_LINES = re.compile(r"\n\[Left out: lines (\d+) to (\d+)\..*\]$")


class TreeReader(ToolCaller):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.index = Index()  # of the files that it has read

    def search(self, patterns: Sequence[str], folder: str, pages: int) -> Steps[dict[str, list[str]]]:
        """Return, for each pattern, the path of each matching line."""
        found: dict[str, list[str]] = {pattern: [] for pattern in patterns}
        starts = dict.fromkeys(patterns, 1)
        for _ in range(pages):
            calls = [{"pattern": pattern, "path": folder, "start": start} for pattern, start in starts.items()]
            results = dict(zip(starts, (yield from self.call("search_code", calls, self.turns_left)), strict=False))
            starts = {}
            for pattern, result in results.items():
                found[pattern] += re.findall(r"^(.+?):\d+: ", result, re.MULTILINE)
                if more := _NEXT_MATCH.search(result):
                    starts[pattern] = int(more[1])
        return found

    def read_files_with(self, template: str, names: Iterable[str], folder: str) -> Steps[None]:
        """Read each file in which a line matches `template`, with one of the names in place of its `NAME`."""
        escaped = [re.escape(name) for name in dict.fromkeys(names)]
        groups = (escaped[start : start + _NAMES_PER_SEARCH] for start in range(0, len(escaped), _NAMES_PER_SEARCH))
        patterns = [template.replace("NAME", f"(?:{'|'.join(group)})") for group in groups]
        found = yield from self.search(patterns, folder, pages=3)
        yield from self.read(path for paths in found.values() for path in paths)

    def read(self, paths: Iterable[str]) -> Steps[None]:
        """Add whole files to the index, as far as the turns go."""
        lines: defaultdict[str, dict[int, str]] = defaultdict(dict)
        wanted = [(path, 1, -1) for path in dict.fromkeys(paths) if path not in self.index.files]
        while wanted and self.turns_left:
            calls = [{"path": path, "start_line": start, "end_line": end} for path, start, end in wanted]
            results = yield from self.call("read_file", calls, 1)
            for (path, start, _), result in zip(wanted[: len(results)], results, strict=True):
                lines[path] |= {int(n): text for n, text in re.findall(r"^(\d+): (.*)", result, re.MULTILINE)}
                if more := _NEXT_LINES.search(result):
                    first, last = int(more[1]), int(more[2])
                    size = max(1, (first - start) * 3 // 4)  # Later lines may be longer.
                    wanted += [(path, line, min(line + size - 1, last)) for line in range(first, last + 1, size)]
            del wanted[: len(results)]
        for path, numbered in lines.items():
            self.index.add(path, "\n".join(numbered[number] for number in sorted(numbered)))
