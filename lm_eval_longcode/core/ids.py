"""The id under which a sample leaves the project: in a file of prompts, in an export's row, or in Inspect.

A sample's own id, such as `find-8k-022`, is unique only within its dataset. So its full id ends in a hash of the
dataset and of the way of asking, such as `find-8k-022--3fa9c1`. Users keep these ids, so the rule never changes.
"""

from __future__ import annotations

import re

from lm_eval_longcode.core.hashing import text_hash

_OFFICIAL = "official_"
_LONGEST_STEM = 46  # With the prefix and the hash, that is within the 64 characters of a batch's `custom_id`.


def full_id(kind: str, sample_id: str, dataset_hash: str, condition: str = "", official: bool = False) -> str:
    """Return a sample's full id. `condition` is empty where the sample is asked in its dataset's own way."""
    stem = sample_id
    if not re.fullmatch(rf"{kind}-[\w-]+", stem, re.ASCII) or len(stem) > _LONGEST_STEM:
        stem = f"{kind}-{text_hash(sample_id)}"
    return f"{_OFFICIAL if official else ''}{stem}--{text_hash(dataset_hash + condition)[:6]}"


def is_full_id(given_id: str) -> bool:
    return re.search(r"--[0-9a-f]{6}\Z", given_id) is not None


def kind_of_id(given_id: str) -> tuple[str, bool]:
    """Return the name of the kind of task that an id claims, and whether it is of the official data."""
    return given_id.removeprefix(_OFFICIAL).partition("-")[0], given_id.startswith(_OFFICIAL)
