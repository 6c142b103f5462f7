"""What a kind of question gives the builder."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from dataset_builder.analysis.outline import Function
from dataset_builder.ladder.code.calls import Answer, Calls
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.question import LadderQuestion
from dataset_builder.ladder.reading import Defined
from lm_eval_longcode.core.sample import Sample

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
