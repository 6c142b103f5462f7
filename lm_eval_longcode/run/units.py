"""The units that scores are shown in."""

from __future__ import annotations

import math
from typing import NamedTuple

from lm_eval_longcode.kinds import Suite

MISSING = "–"


class ScoreUnit(NamedTuple):
    name: str  # as in "in percent"
    difference_name: str  # as in "3.1 points"
    symbol: str
    scale: float
    digits: int
    lowest: float  # before scaling
    highest: float

    def write(self, value: float, sign: str = "") -> str:
        if math.isnan(value):
            return MISSING
        rounded = round(value * self.scale, self.digits) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        return f"{rounded:{sign}.{self.digits}f}"


PERCENT = ScoreUnit("percent", "points", "%", scale=100, digits=1, lowest=0, highest=1)
BITS = ScoreUnit("bits", "bits", "bits", scale=1, digits=2, lowest=-math.inf, highest=math.inf)
BITS_PER_BYTE = ScoreUnit("bits per byte", "bits per byte", "", scale=1, digits=3, lowest=0, highest=math.inf)
COUNT = ScoreUnit("", "", "", scale=1, digits=1, lowest=0, highest=math.inf)


def unit_of(suite: Suite) -> ScoreUnit:
    return BITS if suite.is_likelihood else PERCENT
