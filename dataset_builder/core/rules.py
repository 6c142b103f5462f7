"""The prompt version that the builder writes."""

from lm_eval_longcode.releases import reach1

RULES = reach1.RULES
