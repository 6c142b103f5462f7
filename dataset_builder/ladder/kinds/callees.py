"""Callees: the functions that the anchor reaches within 3 calls."""

from __future__ import annotations

from dataset_builder.ladder.kinds.links import LinkKind
from lm_eval_longcode.suites.codeladder.callees import CALLEES


class Callees(LinkKind):
    name = CALLEES.name
    direction = "downstream"
    hops = CALLEES.hops
    min_gold = 4
    min_distance = 3
