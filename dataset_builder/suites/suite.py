"""What a suite gives the builder: how its samples are made, audited and described."""

import html
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from lm_eval_longcode.core.sample import DatasetInfo, Sample
from lm_eval_longcode.datasets import Dataset
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites import KINDS, Suite

Row = Mapping[str, Any]  # the plugin's suites have the types


class Part(NamedTuple):
    """One suite's share of a recipe."""

    samples: Sequence[Row]  # in their published order, each with the fields of its `Entry`
    tables: dict[str, Any]  # the recipe's other tables, under names that no other suite uses
    sources: set[str]  # the names of all the sources whose files the samples show
    dropped: dict[str, int]  # how many questions were dropped for each reason
    shortfalls: Sequence[str] = ()  # why a task or a length has fewer samples than were asked for, and what would help


class Fault(NamedTuple):
    sample_id: str
    message: str


class Tally(NamedTuple):
    """What a check saw that is not a fault. The audit prints how often each label came up."""

    label: str


@dataclass(frozen=True, eq=False)
class BuilderSuite:
    suite: Suite
    build: Callable[[Sequence[Project], Settings], Part]
    needs: str  # a sentence on what a source must have to give a sample
    check_sample: Callable[[Sample, Sequence[Sample]], Iterable[str | Tally]]  # also gets its context's samples
    card: Callable[[DatasetInfo], str]  # its paragraph of a dataset card, as Markdown
    citations: tuple[str, ...] = ()
    languages: tuple[str, ...] | None = None  # those that it reads, if not all
    default_samples: int = 0
    is_default: bool = True  # whether `build` makes it when `--tasks` is not given
    # How many samples each task should have, by length; the key is None if they have no length.
    wanted: Callable[[Settings], Mapping[str | None, int]] = lambda given: dict.fromkeys(given.lengths, given.samples)
    question_of: Callable[[Sample], Hashable] | None = None  # what must be equal in the samples of a `question_id`
    own_size: Callable[[Sample], int] | None = None  # of its own project's text, which may not shrink with length
    check_dataset: Callable[[Dataset], Iterable[Fault | Tally]] = lambda dataset: ()

    @property
    def name(self) -> str:
        return self.suite.name

    def reads(self, language: str) -> bool:
        return self.languages is None or language in self.languages

    def can_use(self, project: Project) -> bool:
        """Whether the source has code that this suite reads, and its `only=` does not name another suite."""
        return any(self.reads(language) for language in project.code) and project.only in (None, self.name)

    def check_lengths(self, settings: Settings) -> None:
        buckets = self.suite.budgets
        if buckets and not self.narrow(settings).lengths:
            raise LongcodeError(
                f"{self.suite.title} has none of these lengths. Give one of {', '.join(buckets)} in --lengths, "
                "or leave its tasks out of --tasks."
            )

    def narrow(self, settings: Settings) -> Settings:
        """Return the settings with only this suite's kinds and lengths, and with its defaults filled in."""
        buckets = self.suite.budgets
        return replace(
            settings,
            kinds=tuple(kind for kind in settings.kinds if KINDS[kind].suite is self.suite),
            lengths=tuple(length for length in settings.lengths or self.suite.default_lengths if length in buckets),
            samples=settings.samples or self.default_samples,
        )


def escape(value: object) -> str:
    one_line = " ".join(str(value or "unknown").split())
    return re.sub(r"([|\\`*\[\]])", r"\\\1", html.escape(one_line, quote=False))


UNSCORABLE = "the reference reply does not score 1"


def score_of(sample: Sample, reply: str) -> float:
    return KINDS[sample.entry.kind].grade(reply, Gold(sample.gold, sample.neutral)).scores["score"]


def reference_fault(sample: Sample) -> str | None:
    """Return what is wrong, if the reference reply does not score 1."""
    if sample.probes:
        return None
    try:
        score = score_of(sample, sample.reference)
    except LongcodeError as error:
        return str(error)
    return None if score == 1 else f"the reference reply scores {score:.3f}"
