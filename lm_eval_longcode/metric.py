"""The papers' metrics, for any `generate_until` task of lm-eval. They are the graders of our own tasks.

Each takes `references` and `predictions`, two lists of strings, and returns the mean over their pairs. A reference is
read as a reply is. The graders are imported at the first call, since every start of lm-eval imports this module.
"""

from collections.abc import Sequence
from pathlib import Path

from lm_eval_longcode.errors import LongcodeError

# For `evaluate.load(PATH)`. It is a file of this package, so it loads offline.
PATH = str(Path(__file__).parent / "scoring" / "evaluate_module.py")


def em_recall(references: Sequence[str], predictions: Sequence[str]) -> float:
    """The share of the reference's lines of code that the reply has exactly. It is CU_DFA's recall."""
    return _mean("lines of code", "recall", references, predictions)


def em_precision(references: Sequence[str], predictions: Sequence[str]) -> float:
    """The share of the reply's lines of code that the reference has exactly. It is CU_DFA's precision."""
    return _mean("lines of code", "precision", references, predictions)


def lcs_recall(references: Sequence[str], predictions: Sequence[str]) -> float:
    """The longest common subsequence of two lists of names, over the reference's length. It is CU_P's recall."""
    return _mean("list of names", "recall", references, predictions)


def lcs_precision(references: Sequence[str], predictions: Sequence[str]) -> float:
    """The longest common subsequence of two lists of names, over the reply's length. It is CU_P's precision."""
    return _mean("list of names", "precision", references, predictions)


def codebleu_recall(references: Sequence[str], predictions: Sequence[str]) -> float:
    """The summed CodeBLEU of Python functions, paired by name, over the reference's count. It is DRA's recall."""
    return _mean("Python functions", "recall", references, predictions)


def codebleu_precision(references: Sequence[str], predictions: Sequence[str]) -> float:
    """The summed CodeBLEU of Python functions, paired by name, over the reply's count. It is DRA's precision."""
    return _mean("Python functions", "precision", references, predictions)


def set_f1(references: Sequence[str], predictions: Sequence[str]) -> float:
    """The F1 of two sets of bare function names. It is GraphCode's score."""
    return _mean("set of names", "score", references, predictions)


METRICS = (em_recall, em_precision, lcs_recall, lcs_precision, codebleu_recall, codebleu_precision, set_f1)


def _mean(form: str, key: str, references: Sequence[str], predictions: Sequence[str]) -> float:
    if isinstance(references, str) or isinstance(predictions, str) or not 0 < len(references) == len(predictions):
        raise LongcodeError("`references` and `predictions` must be two lists of strings, of one length above 0.")
    scores = [_score(form, key, target, reply) for target, reply in zip(references, predictions, strict=True)]
    return sum(scores) / len(scores)


def _score(form: str, key: str, target: str, reply: str | None) -> float:
    from lm_eval_longcode.scoring import functions, grading, lines, names
    from lm_eval_longcode.scoring.grades import Gold
    from lm_eval_longcode.scoring.replies import final_text

    def sources(text: str) -> list[str] | None:
        return [function.source for function in functions.answer_functions(text)] or None

    read, grade = {
        "lines of code": (lines.code_lines, grading.grade_lines),
        "list of names": (names.definition_names, grading.grade_ordered_names),
        "Python functions": (sources, grading.grade_functions),
        "set of names": (names.answer_names, grading.grade_name_set),
    }[form]
    gold = read(final_text(target)) if isinstance(target, str) else None
    if gold is None:
        raise LongcodeError(
            f"This metric finds no {form} in the target {str(target)[:80]!r}. Make `doc_to_target` a string that is "
            "written as a right reply would be, such as the column `reference` of an export."
        )
    text = final_text(reply or "")
    return grade(text, Gold(gold)).scores[key] if gold else float(read(text) == [])
