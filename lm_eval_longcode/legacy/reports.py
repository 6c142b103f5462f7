"""Report folders of the first release, which did not list its files."""

from __future__ import annotations

import re

_UNLISTED = re.compile(
    r"(longcodeu|graphcode)(_official)?(_\d+)?-"
    r"(main|ranking|paired|memorisation|effective_length|recall|precision|exact_match|pass|turns|by_length|by_depth|"
    r"by_language|statuses|numbers|length|heat_map|depth|strata)\.(md|csv|tex|png|pdf)"
)


def is_unlisted_report_file(name: str) -> bool:
    return _UNLISTED.fullmatch(name) is not None
