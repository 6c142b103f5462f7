"""Reads the step of training from a checkpoint's name."""

from __future__ import annotations

import re
from typing import NamedTuple

# What follows the number within its part of a path, such as `-tokens42B`, changes from step to step too.
_STEP = re.compile(
    r"(.*)(?<![a-z])(?:global_?step|steps?|checkpoint|ckpt|iter|iteration)[-_= ]?(\d{1,12})(k?)(?![\da-z]|\.\d)[^/]*",
    re.IGNORECASE,
)


class Checkpoint(NamedTuple):
    family: str  # its name without the step
    step: int


def read_checkpoint(name: str) -> Checkpoint | None:
    """Read a name such as `org/model step1000`, `out/checkpoint-500` or `run/global_step_12k/hf`, by its last step."""
    match = _STEP.match(name)
    if match is None:
        return None
    before = re.sub(r"global_$", "", match[1]).rstrip("/-_, ")
    return Checkpoint(before + name[match.end() :].rstrip("/"), int(match[2]) * (1000 if match[3] else 1))
