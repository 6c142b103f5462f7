"""Writes an output folder so that an interruption never damages what was there."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.datasets.cache import cache_dir
from lm_eval_longcode.errors import LongcodeError


def check_output(out: Path, manifest: str, own: Collection[str]) -> None:
    """Only an empty folder, or an earlier output that holds nothing but its `own` names, may be replaced."""
    if not out.exists():
        return
    if not out.is_dir():
        raise LongcodeError(f"{out} is a file. Give a folder for --out.")
    names = sorted(path.name for path in out.iterdir() if path.name != ".DS_Store")
    foreign = [name for name in names if name not in own] if manifest in names else names
    if foreign:
        raise LongcodeError(
            f"{out} holds {foreign[0]}, which this command did not write and would replace. "
            "Move it away, or give a new folder for --out."
        )


@contextmanager
def replacing(out: Path, manifest: str, own: Collection[str]) -> Iterator[Path]:
    """Give a draft folder, which takes the place of `out` if the block ends well."""
    out = out.resolve()
    draft, old = out.with_name(f".{out.name}.draft"), out.with_name(f".{out.name}.old")
    with FileLock(cache_dir("locks") / f"{text_hash(str(out))}.lock"):
        if old.exists() and not out.exists():  # killed between the two renames below
            old.rename(out)
        check_output(out, manifest, own)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            yield draft
            if out.exists():
                out.rename(old)
            draft.rename(out)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
