"""What the CodeLadder baselines share. They read the prompt or use the tools, and never see the gold."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.scoring.names import QualifiedName, format_answer
from lm_eval_longcode.suites.codeladder.linking import Linker, sites_with
from lm_eval_longcode.suites.codeladder.reading import Index, Shown, index_of
from lm_eval_longcode.suites.kind import Baseline, Script, Steps, ToolCaller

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


Step = Callable[[Index, Shown, Sample], list[Shown]]  # the functions whose names link them to this one
_DEFINES = (  # a search for the definition of NAME, in any of the languages
    r"\b(?:def|fn|function\*?|const) +NAME\b|"
    r"^\s+(?:(?:async|static|private|protected|public|override) +)*#?NAME(?:[(<].*[{(<]$|\($| = )"
)


class Reached(NamedTuple):
    shown: Shown
    variable: str = ""  # its own name for the value that a question follows


LinkedStep = Callable[[Linker, Reached], list[Reached]]


def answer(functions: Iterable[Shown]) -> str:
    return format_answer(list(dict.fromkeys(str(shown.function) for shown in functions)))


def everything(sample: Sample, setup: Setup) -> str:
    return answer(index_of(sample.context).functions)


def leftovers(sample: Sample, setup: Setup) -> str:
    """Without reading the question, list the functions that look like evidence: they are called, and they call."""
    index = index_of(sample.context)

    def links(shown: Shown) -> int:
        return min(len(index.calling.get(shown.name, ())), sum(name in index.named for name in shown.called_names))

    return answer(sorted(index.functions, key=links, reverse=True)[:15])


def following(step: Step, hops: int, same_file: bool = False) -> Baseline:
    """Return a baseline that follows names from the anchor, for so many hops.

    With `same_file` it uses one thing more than names: that no two functions of a file share one.
    """

    def baseline(sample: Sample, setup: Setup) -> str:
        index = index_of(sample.context)
        anchors = frontier = index.find(sample.anchor.text)
        found = dict.fromkeys(anchors)
        for _ in range(hops):
            reached = []
            for near in frontier:
                linked = step(index, near, sample)
                if same_file:
                    linked = [far for far in linked if far.function.path == near.function.path]
                reached += [far for far in linked if far not in found]
            frontier = list(dict.fromkeys(reached))
            found |= dict.fromkeys(frontier)
        return answer(list(found)[len(anchors) :])

    return baseline


def by_imports(step: LinkedStep, hops: int, is_upstream: bool = False) -> Baseline:
    """Return the baseline `imports`, which follows calls as `Linker` guesses them. With tools, it first finds files."""

    def baseline(sample: Sample, setup: Setup) -> Script:
        reader = TreeReader(setup) if setup.has_tools else None
        if reader:
            yield from reader.read([sample.anchor.path])
        index = reader.index if reader else index_of(sample.context)
        project = sample.anchor.path.partition("/")[0]
        frontier = [Reached(shown, sample.anchor.variable) for shown in index.find(sample.anchor.text)]
        found = dict.fromkeys(frontier)
        for _ in range(hops):
            if reader and is_upstream:
                yield from reader.read_files_with(r"\bNAME\b", (near.shown.name for near in frontier), project)
            elif reader:
                names = (site.name for near in frontier for site in sites_with(near.shown, near.variable))
                yield from reader.read_files_with(_DEFINES, names, project)
            linker = _linker(index, project, len(index.files))
            frontier = list(dict.fromkeys(far for near in frontier for far in step(linker, near) if far not in found))
            found |= dict.fromkeys(frontier)
        anchor = QualifiedName.parse(sample.anchor.text)
        yield answer(far.shown for far in found if far.shown.function != anchor)

    return baseline


@functools.lru_cache(maxsize=16)
def _linker(index: Index, project: str, file_count: int) -> Linker:
    """An agent's index grows, so the number of its files is part of the key."""
    return Linker(index, project)
