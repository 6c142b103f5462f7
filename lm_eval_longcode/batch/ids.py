"""The id under which a prompt leaves and its reply comes back.

It is the sample's own id, if that is of a built-in dataset and asked in the usual way. Any other id ends in a hash of
the dataset and the way of asking, so that a reply is never scored against another question that has the same id.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.kinds import KINDS
from lm_eval_longcode.kinds.tasks import Task, parse_task
from lm_eval_longcode.run.facts import condition

_PLAIN_DATASETS = ("20b1123a5c04c92a", "a6cd8673ccc221c2")  # the hashes of `v1` and `ladder1`
_OFFICIAL = "official_"
_LONGEST_STEM = 46  # With a prefix and a hash, that is within the 64 characters of a batch's `custom_id`.


def prompt_id(facts: Mapping[str, Any], sample_id: str) -> str:
    """Return a sample's id, given its task's provenance."""
    task = parse_task(facts["task"])
    stem = sample_id
    if not re.fullmatch(rf"{task.kind.name}-[\w-]+", stem, re.ASCII) or len(stem) > _LONGEST_STEM:
        stem = f"{task.kind.name}-{text_hash(sample_id)}"
    if facts["dataset_hash"] in _PLAIN_DATASETS and not condition(facts):
        return stem
    return f"{_OFFICIAL if task.official else ''}{stem}--{text_hash(facts['dataset_hash'] + condition(facts))[:6]}"


def task_of(given_id: str) -> Task:
    kind = given_id.removeprefix(_OFFICIAL).partition("-")[0]
    is_official = given_id.startswith(_OFFICIAL)
    if kind not in KINDS or (is_official and not KINDS[kind].suite.has_official_data):
        raise unknown_id(given_id)
    return Task(KINDS[kind], is_official)


def unknown_id(given_id: str) -> LongcodeError:
    return LongcodeError(
        f"The id {given_id!r:.90} is unknown: none of the chosen samples has it. Keep each id as it was written, and "
        "give the options that its prompt was written with, such as the dataset, the lengths and the context."
    )
