"""Writes a report's folder."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

_UNLISTED = re.compile(
    r"(longcodeu|graphcode)(_official)?(_\d+)?-"
    r"(main|ranking|paired|memorisation|effective_length|recall|precision|exact_match|pass|turns|by_length|by_depth|"
    r"by_language|statuses|numbers|length|heat_map|depth|strata)\.(md|csv|tex|png|pdf)"
)


def is_unlisted_report_file(name: str) -> bool:
    return _UNLISTED.fullmatch(name) is not None


_LISTING = ".report-files"  # names the files that the last report wrote
_FOLDERS = ("tables", "numbers", "figures", "samples")


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, whose keys are paths below `out`. A user's own files in the folder stay."""
    out.mkdir(parents=True, exist_ok=True)
    for path in _earlier_files(out):
        path.unlink()  # It would pass for a part of this report.
    (out / _LISTING).write_text("".join(f"{name}\n" for name in files), encoding="utf-8")
    for name, content in files.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)


def _earlier_files(out: Path) -> list[Path]:
    present = {f"{folder}/{path.name}": path for folder in _FOLDERS for path in (out / folder).glob("*")}
    if (out / _LISTING).exists():
        listed = (out / _LISTING).read_text(encoding="utf-8", errors="replace").splitlines()
        return [path for name, path in present.items() if name in listed]
    return [path for path in present.values() if is_unlisted_report_file(path.name)]
