"""One question with the code that a context must show for it, and what a kind of question gives the builder."""

import functools
import random
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from dataset_builder.analysis.outline import Function
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.calls import Answer, Calls
from dataset_builder.excerpts.corpus import Piece
from dataset_builder.languages import builder_language_of
from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.sample import Anchor, Sample
from lm_eval_longcode.suites.codeladder.rendering import DescriptionRow, QuestionRow, render_anchor


@dataclass(eq=False)
class LadderQuestion:
    kind: str
    project: ShownProject
    anchor: Function  # the function that the question names or describes
    gold: list[Function]
    evidence: frozenset[Piece]
    neutral: set[Function] = field(default_factory=set)
    parameter: str = ""  # of the anchor, if the question names one
    description: DescriptionRow | None = None  # if the question gives this in place of the anchor's name
    decoys: Sequence[Piece] = ()  # functions that a pattern would take for gold, likeliest first
    is_placed: bool = False  # whether the anchor must stand in the same depth bin at every length
    depth_bin: int = 0
    shown: frozenset[Piece] = frozenset()  # all that its longest context so far shows of its project

    @property
    def key(self) -> str:
        """Tells it from the other questions of a build, whichever names are shown."""
        return f"{self.kind} {self.project.source} {self.anchor.path} {self.anchor.qualname}"

    @property
    def functions(self) -> set[Function]:
        return {self.anchor, *self.gold}

    def row(self) -> QuestionRow:
        """Return the question as a recipe stores it, less its hash."""
        name = self.project.qualified_name
        gold = sorted(map(name, self.gold))
        row: QuestionRow = {"gold": gold, "neutral": sorted(set(map(name, self.neutral)) - set(gold))}
        if self.description:
            row["description"] = self.description
        else:
            row["function"] = name(self.anchor)
        if self.parameter:
            row["parameter"] = self.parameter
        return row

    def shown_anchor(self) -> Anchor:
        return render_anchor(self.row(), self.project.corpus.original.texts)


class Defined(NamedTuple):
    function: Function
    called: frozenset[str]  # the names that its own code calls
    source: str


@functools.lru_cache(maxsize=1)
def files_in(context: str) -> dict[str, str]:
    return dict(split_files(context))


def definition_in(context: str, qualified_name: str) -> Defined | None:
    """Return the function of this name, if the context defines it exactly once."""
    path, _, qualname = qualified_name.rpartition("::")
    found = _definitions(path, files_in(context).get(path, "")).get(qualname, [])
    return found[0] if len(found) == 1 else None


@functools.lru_cache(maxsize=256)
def _definitions(path: str, text: str) -> dict[str, list[Defined]]:
    language = builder_language_of(path)
    if language is None:
        return {}
    data = text.encode()
    outline = language.outline(path, data)
    called = defaultdict(set)
    for site in outline.sites:
        if site.is_call:
            called[site.holder].add(site.name)
    found = defaultdict(list)
    for function in outline.functions:
        if not function.overload:
            source = data[function.start : function.end].decode()
            found[function.qualname].append(Defined(function, frozenset(called[function]), source))
    return found


MAX_EVIDENCE_TOKENS = 5800  # what the shortest context can hold, with a little code around it


class LadderKind(ABC):
    """A build makes one instance of each kind, from its projects by language."""

    name: ClassVar[str]  # that of the plugin's `Kind`, which words and grades the question
    needs = "more functions"  # what a source must have, to follow "Add sources with"
    is_placed = False  # whether its anchor stands in the same depth bin at every length
    fills_contexts = False  # whether the evidence of its unasked questions is put around that of the asked ones

    def __init__(self, projects: Mapping[str, Sequence[ShownProject]], dropped: Counter[str]) -> None:
        self.projects = projects
        self._dropped = dropped

    def drop(self, reason: str) -> None:
        """Count a question that is not asked."""
        self._dropped[f"{self.name}: {reason}"] += 1

    @abstractmethod
    def candidates(self, project: ShownProject, rng: random.Random) -> list[LadderQuestion]:
        """Return a project's fair questions, in the order in which they should be taken."""

    @abstractmethod
    def conflict(self, question: LadderQuestion, earlier: Sequence[LadderQuestion]) -> str | None:
        """Return why a candidate may not join the questions that its project has given so far, or None."""

    @abstractmethod
    def solve(self, calls: Calls, anchor: Function, parameter: str) -> Answer:
        """Answer a question. It is kept only if its shortest context, with nothing else, gives the same gold."""

    @classmethod
    @abstractmethod
    def audit(cls, sample: Sample, gold: Mapping[str, Defined]) -> Iterator[str]:
        """Yield a sample's faults, from its text alone. `gold` has the gold functions as the context defines them."""
