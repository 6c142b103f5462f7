"""Reads and grades qualified names, such as `src/shop/till.py::Till.ring_up`: CodeLadder's answers."""

from __future__ import annotations

from collections.abc import Sequence

from lm_eval_longcode.scoring.grades import Gold, Grade, Mark, f1_scores
from lm_eval_longcode.scoring.mentions import Mention, QualifiedName
from lm_eval_longcode.scoring.name_items import WORDS_FOR_NOTHING
from lm_eval_longcode.scoring.names import answer_mentions


def read_mentions(text: str) -> list[Mention] | None:
    """Return each function that a reply's answer names, once. None if the reply holds no list."""
    mentions = answer_mentions(text)
    if mentions is None:
        return None
    return [mention for mention in dict.fromkeys(mentions) if str(mention).lower() not in WORDS_FOR_NOTHING]


def _is_neutral(mention: Mention, neutral: Sequence[QualifiedName]) -> bool:
    for function in neutral:
        # A nested function may be named without the one around it, and a constructor by its class.
        spellings = [function, function._replace(parts=function.parts[-1:])]
        if len(function.parts) > 1 and function.parts[-2][:1].isupper():
            spellings.append(function._replace(parts=function.parts[:-1]))
        if any(mention.names(spelling) for spelling in spellings):
            return True
    return False


def grade_qualified_names(text: str, gold: Gold) -> Grade:
    mentions = read_mentions(text)
    wanted = list(dict.fromkeys(map(QualifiedName.parse, gold.items)))
    neutral = [QualifiedName.parse(item) for item in gold.neutral]
    unmatched = list(wanted)
    marks = []
    # Those with a path go first, so that a bare `Class.method` cannot take the function that one of them names.
    for mention in sorted(mentions or (), key=lambda mention: not mention.path):
        named = [function for function in wanted if mention.names(function)]
        if any(function.parts == mention.parts and mention.names(function) for function in neutral):
            # What looked like a module is the function around a neutral one.
            named = [function for function in named if function.parts == mention.parts]
        new = [function for function in named if function in unmatched]
        if new:
            unmatched.remove(new[0])
            marks.append(Mark(str(new[0]), "matched", 1.0))
        elif not named:  # A second spelling of a matched function is one answer, as a repeat is.
            marks.append(Mark(str(mention), "neutral" if _is_neutral(mention, neutral) else "extra"))
    marks += [Mark(str(function), "missed") for function in unmatched]
    scores = f1_scores(marks)
    scores["exact_match"] = float(scores["score"] == 1)
    return Grade([str(mention) for mention in mentions or ()], scores, mentions is not None, marks)
