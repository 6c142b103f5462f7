"""From a reply to its scores, task by task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.scoring.lines import code_lines, normal_line
from lm_eval_longcode.scoring.names import answer_names, definition_names
from lm_eval_longcode.scoring.pages import bleu, page_text, without_fences
from lm_eval_longcode.scoring.pairing import credit
from lm_eval_longcode.scoring.replies import final_text
from lm_eval_longcode.tasks import GRAPHCODE_KINDS


class Grade(NamedTuple):
    parsed: list[str]  # names, lines, or the page
    scores: dict[str, float]
    readable: bool  # whether the reply held anything in the asked form


def grade(
    kind: str, reply: str | None, gold: Sequence[str], neutral: Sequence[str] = (), hops: Sequence[Sequence[str]] = ()
) -> Grade:
    if isinstance(gold, str) or isinstance(neutral, str) or len(gold) == 0:
        raise LongcodeError("`gold` must be a list of one or more strings, and `neutral` a list. Wrap a string in [].")
    text = final_text(reply or "")
    if kind in GRAPHCODE_KINDS:
        return _call_graph(text, gold, neutral, hops)
    grader = {"cu_p": _definitions, "cu_dfa": _lines, "ldu": _page}.get(kind, _functions)
    return grader(text, gold, neutral)


def _scores(matched: float, said: int, gold: int) -> dict[str, float]:
    # With recall m/g and precision m/s, F1 is 2m/(g+s); in this form a score of one half is exact.
    return {
        "score": 2 * matched / (said + gold),
        "recall": matched / gold,
        "precision": matched / said if said else 0.0,
    }


def _counted(said: Sequence[str] | None, gold: Collection[str], neutral: Collection[str]) -> list[str]:
    free = set(neutral) - set(gold)
    return [item for item in said or () if item not in free]


def _definitions(text: str, gold: Sequence[str], neutral: Sequence[str]) -> Grade:
    names = definition_names(text)
    counted = _counted(names, gold, neutral)
    codes = {name: code for code, name in enumerate(gold, 1)}
    common = LCSseq.similarity([codes.get(name, 0) for name in counted], [codes[name] for name in gold])
    return Grade(names or [], _scores(common, len(counted), len(gold)), names is not None)


def _lines(text: str, gold: Sequence[str], neutral: Sequence[str]) -> Grade:
    lines, wanted = code_lines(text), [normal_line(line.strip().partition("\n")[0]) for line in gold]
    counted = _counted(lines, wanted, [normal_line(line) for line in neutral])
    matched = (Counter(counted) & Counter(wanted)).total()
    return Grade(lines or [], _scores(matched, len(counted), len(gold)), lines is not None)


def _functions(text: str, gold: Sequence[str], neutral: Sequence[str]) -> Grade:
    functions = find_functions(text)
    matched, counted = credit(functions, gold, neutral)
    return Grade([function.name for function in functions], _scores(matched, counted, len(gold)), bool(functions))


def _page(text: str, gold: Sequence[str], neutral: Sequence[str]) -> Grade:
    wanted = without_fences(gold[0].replace("\r\n", "\n"))
    page = wanted if without_fences(text) == wanted else page_text(text)
    scores = dict.fromkeys(("score", "recall", "precision"), bleu(page, wanted))
    return Grade([page] if page else [], scores, bool(page))


def _call_graph(text: str, gold: Sequence[str], neutral: Sequence[str], hops: Sequence[Sequence[str]]) -> Grade:
    names = answer_names(text)

    def against(wanted: Sequence[str], free: Sequence[str]) -> dict[str, float]:
        # A private JavaScript name is the same with and without its `#`.
        right = {name.lstrip("#") for name in wanted}
        counted = _counted(names, right, [name.lstrip("#") for name in free])
        return _scores(len(right.intersection(counted)), len(counted), len(right))

    scores = against(gold, neutral)
    scores["exact_match"] = float(scores["score"] == 1)
    if len(hops) > 1:
        scores |= {f"f1_hop_{n}": against(hop, [*gold, *neutral])["score"] for n, hop in enumerate(hops, 1)}
    return Grade(names or [], scores, names is not None)
