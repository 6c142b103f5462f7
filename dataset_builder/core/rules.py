"""The prompt version that the builder writes."""

from lm_eval_longcode.suites import version3 as reach1

RULES = reach1.RULES
