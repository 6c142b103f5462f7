"""The hashes that recipes store, and the full ids of samples, such as `find-8k-022--3fa9c1`. Neither may change."""

import hashlib
import json
import re
from collections.abc import Mapping


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def tree_hash(files: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(sorted(files.items())).encode()).hexdigest()


_OFFICIAL = "official_"
_LONGEST_STEM = 46  # With the prefix and the hash, that is within the 64 characters of a batch's `custom_id`.


def full_id(kind: str, sample_id: str, dataset_hash: str, condition: str = "", official: bool = False) -> str:
    """A sample's own id is unique only in its dataset. `condition` is empty where it is asked in the dataset's way."""
    stem = sample_id
    if not re.fullmatch(rf"{kind}-[\w-]+", stem, re.ASCII) or len(stem) > _LONGEST_STEM:
        stem = f"{kind}-{text_hash(sample_id)}"
    return f"{_OFFICIAL if official else ''}{stem}--{text_hash(dataset_hash + condition)[:6]}"


def is_full_id(given_id: str) -> bool:
    return re.search(r"--[0-9a-f]{6}\Z", given_id) is not None


def kind_of_id(given_id: str) -> tuple[str, bool]:
    """Return the name of the kind of task that an id claims, and whether it is of the official data."""
    return given_id.removeprefix(_OFFICIAL).partition("-")[0], given_id.startswith(_OFFICIAL)
