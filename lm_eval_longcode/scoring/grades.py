"""What a grader takes and gives."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

SCORER_VERSION = 4  # raise it whenever a reply that was scored before may score otherwise

Verdict = Literal["matched", "missed", "extra", "neutral"]


@dataclass(frozen=True)
class Gold:
    items: Sequence[str]  # names, lines, function sources or one page
    neutral: Sequence[str] = ()
    hops: Sequence[Sequence[str]] = ()  # a call graph's names, hop by hop
    anchor_name: str | None = None  # the function that the question is about, which is neutral
    likeness: Callable[[str, str], float] | None = None  # stands in for CodeBLEU where only the pairing is wanted

    @property
    def given_names(self) -> tuple[str, ...]:
        """The names that the question itself gives, so that a reply does not answer by naming them."""
        is_asked_for = any(re.split(r"[.:#]", item)[-1] == self.anchor_name for item in self.items)
        return (self.anchor_name.lstrip("#"),) if self.anchor_name and not is_asked_for else ()


class Mark(NamedTuple):
    """What became of one item of the reply, or of the gold."""

    item: str  # a name or a line
    verdict: Verdict
    credit: float = 0.0  # of a matched item: 1, or its CodeBLEU or BLEU
    predicted: str = ""  # the normalised texts, where the item is a function or a page
    gold: str = ""


@dataclass(frozen=True)
class Grade:
    parsed: list[str]  # names, lines, or the page
    scores: dict[str, float]
    readable: bool  # whether the reply held anything in the asked form
    marks: list[Mark] = field(default_factory=list)


def f1_scores(marks: Sequence[Mark]) -> dict[str, float]:
    """Return `score` (F1), `recall` and `precision`."""
    matched = sum(mark.credit for mark in marks)
    predicted = sum(mark.verdict in ("matched", "extra") for mark in marks)
    gold = sum(mark.verdict in ("matched", "missed") for mark in marks)
    # With recall m/g and precision m/p, F1 is 2m/(g+p); in this form a score of one half is exact.
    return {
        "score": 2 * matched / (predicted + gold),
        "recall": matched / gold,
        "precision": matched / predicted if predicted else 0.0,
    }
