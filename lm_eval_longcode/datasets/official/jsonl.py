"""Reads the official JSON Lines files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lm_eval_longcode.errors import LongcodeError


def read_records(path: Path, name: str, required: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each record, after the place to name in an error about it."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            place = f"{name}, line {number}"
            try:
                record = json.loads(line)
            except ValueError as error:
                raise LongcodeError(
                    f"{place} is not JSON ({error}). Download it again; a git clone needs git-lfs."
                ) from None
            missing = [key for key in required if not isinstance(record, dict) or key not in record]
            if missing:
                raise LongcodeError(f"{place} has no field `{missing[0]}`. Give a copy of the published dataset.")
            yield place, record
