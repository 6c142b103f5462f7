"""Reply parsers and metrics: pure functions of text."""

from lm_eval_longcode.scoring.grading import Grade, grade

__all__ = ["Grade", "grade"]
