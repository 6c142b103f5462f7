"""The graders: from a reply's final text to its marks and scores."""

from collections import Counter
from collections.abc import Collection, Sequence

from rapidfuzz.distance import LCSseq

from lm_eval_longcode.scoring.functions import answer_functions
from lm_eval_longcode.scoring.grades import Gold, Grade, Mark, f1_scores
from lm_eval_longcode.scoring.lines import code_lines, normal_line
from lm_eval_longcode.scoring.name_lists import WORDS_FOR_NOTHING
from lm_eval_longcode.scoring.names import answer_names, definition_names
from lm_eval_longcode.scoring.pages import bleu, page_text
from lm_eval_longcode.scoring.pairing import match_functions
from lm_eval_longcode.scoring.replies import without_fences

PAGE_ITEM = "the entry"  # what the one mark of a page is called


def match_items(predicted: Sequence[str], gold: Sequence[str], neutral: Collection[str]) -> list[Mark]:
    """Match equal items, in any order. A gold item is matched as often as it stands in the gold."""
    unmatched = Counter(gold)
    neutral_only = set(neutral) - set(gold)
    marks = []
    for item in predicted:
        if unmatched[item]:
            unmatched[item] -= 1
            marks.append(Mark(item, "matched", 1.0))
        else:
            marks.append(Mark(item, "neutral" if item in neutral_only else "extra"))
    return marks + [Mark(item, "missed") for item in unmatched.elements()]


def _without_filler(names: Sequence[str], gold: Gold) -> list[str]:
    """Leave out words such as `none` and `etc`, unless a gold function has that name."""
    return [name for name in names if name.lower() not in WORDS_FOR_NOTHING or name in gold.items]


def grade_ordered_names(text: str, gold: Gold) -> Grade:
    """Grade a list of names. Those match that are in the longest subsequence which it shares with the gold."""
    names = definition_names(text)
    predicted = _without_filler(names or [], gold)
    neutral_only = set(gold.neutral) - set(gold.items)
    codes = {name: code for code, name in enumerate(gold.items, 1)}
    edits = LCSseq.editops([codes.get(name, 0) for name in predicted], [codes[name] for name in gold.items])
    unmatched = {edit.src_pos for edit in edits if edit.tag == "delete"}
    marks = []
    for position, name in enumerate(predicted):
        if position in unmatched:
            marks.append(Mark(name, "neutral" if name in neutral_only else "extra"))
        else:
            marks.append(Mark(name, "matched", 1.0))
    marks += [Mark(gold.items[edit.dest_pos], "missed") for edit in edits if edit.tag == "insert"]
    return Grade(predicted, f1_scores(marks), names is not None, marks)


def grade_lines(text: str, gold: Gold) -> Grade:
    """Grade lines of code, which match if they are equal apart from spacing and comments."""
    lines = code_lines(text)
    wanted = [normal_line(line.strip().partition("\n")[0]) for line in gold.items]
    marks = match_items(lines or [], wanted, [normal_line(line) for line in gold.neutral])
    return Grade(lines or [], f1_scores(marks), lines is not None, marks)


def grade_functions(text: str, gold: Gold, has_one_answer: bool = False) -> Grade:
    """Grade functions' sources by CodeBLEU."""
    functions = answer_functions(text, has_one_answer)
    marks = match_functions(functions, gold)
    return Grade([function.name for function in functions], f1_scores(marks), bool(functions), marks)


def grade_page(text: str, gold: Gold) -> Grade:
    """Grade a page of documentation by BLEU."""
    wanted = without_fences(gold.items[0].replace("\r\n", "\n"))
    page = wanted if without_fences(text) == wanted else page_text(text)
    mark = Mark(PAGE_ITEM, "matched" if page else "missed", bleu(page, wanted), page, wanted)
    return Grade([page] if page else [], f1_scores([mark]), bool(page), [mark])


def grade_name_set(text: str, gold: Gold) -> Grade:
    """Grade a set of bare names, as a whole and hop by hop."""
    names = answer_names(text, gold.given_names)
    predicted = _without_filler(names or [], gold)
    all_neutral = [*gold.neutral, gold.anchor_name] if gold.anchor_name else gold.neutral

    def match(wanted: Sequence[str], neutral: Sequence[str]) -> list[Mark]:
        # A private JavaScript name is the same with and without its `#`.
        distinct = list(dict.fromkeys(name.lstrip("#") for name in wanted))
        return match_items(predicted, distinct, [name.lstrip("#") for name in neutral])

    marks = match(gold.items, all_neutral)
    scores = f1_scores(marks)
    scores["exact_match"] = float(scores["score"] == 1)
    if len(gold.hops) > 1:
        for number, hop in enumerate(gold.hops, 1):
            scores[f"f1_hop_{number}"] = f1_scores(match(hop, [*gold.items, *all_neutral]))["score"]
    return Grade(predicted, scores, names is not None, marks)
