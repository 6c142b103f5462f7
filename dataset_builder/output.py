"""What a command puts out: its warnings, and a folder that an interruption never leaves damaged."""

import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.datasets.cache import cache_dir
from lm_eval_longcode.errors import LongcodeError

SHOWN_ITEMS = 10


def warn(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def listed(items: Sequence[str]) -> str:
    """Return the first items, each on an indented line of its own."""
    lines = [*items[:SHOWN_ITEMS]]
    if len(items) > SHOWN_ITEMS:
        lines.append(f"and {len(items) - SHOWN_ITEMS} more")
    return "".join(f"\n  {line}" for line in lines)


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
