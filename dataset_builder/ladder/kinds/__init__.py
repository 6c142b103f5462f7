"""The kinds of question. A new one is a module here and a line in `LADDER_KINDS`."""

from __future__ import annotations

from dataset_builder.ladder.kinds.callees import Callees
from dataset_builder.ladder.kinds.callers import Callers
from dataset_builder.ladder.kinds.find import Find
from dataset_builder.ladder.kinds.flow import Flow
from dataset_builder.ladder.kinds.kind import LadderKind
from lm_eval_longcode.core.registry import Registry

LADDER_KINDS: Registry[type[LadderKind]] = Registry(
    "kind of CodeLadder question",
    [Find, Callers, Callees, Flow],
    advice="A new kind needs a `LadderKind` in the builder's `LADDER_KINDS`.",
)
