"""Names a source's licence, from its metadata or else from its licence file."""

import re
from collections.abc import Mapping

from lm_eval_longcode.suites.releases import NEWEST

PERMISSIVE = {"MIT", "MIT-0", "Apache-2.0", "BSD", "0BSD", "BSD-2-Clause", "BSD-3-Clause", "ISC", "PSF-2.0"}
PERMISSIVE |= {"Unlicense", "CC0-1.0", "Zlib"}
_COPYLEFT = re.compile(r"GPL|MPL|EPL|EUPL|CDDL|CC-BY-SA")
_DECLARED = (
    ("PKG-INFO", r"^License-Expression: (.+)"),
    ("METADATA", r"^License-Expression: (.+)"),
    ("package.json", r'^\s*"license"\s*:\s*"([^"]+)"'),
    ("pyproject.toml", r'^license\s*=\s*(?:\{\s*text\s*=\s*)?"([^"]+)"'),
    ("PKG-INFO", r"^License: (.+)"),
)
# A licence's text names others further down, so the copyleft ones are known by their titles.
_TEXTS = (
    ("AGPL-3.0", r"^.{0,300}gnu affero general public"),
    ("LGPL", r"^.{0,300}gnu (lesser|library) general public"),
    ("GPL", r"^.{0,300}gnu general public"),
    ("MPL-2.0", r"^.{0,300}mozilla public license"),
    ("Apache-2.0", r"^.{0,600}apache license,? version 2\.0"),
    ("MIT", r"^.{0,600}permission is hereby granted, free of charge"),
    ("BSD-3-Clause", r"^.{0,900}redistribution and use in source and binary.*endorse or promote"),
    ("BSD-2-Clause", r"^.{0,900}redistribution and use in source and binary"),
    ("ISC", r"^.{0,600}permission to use, copy, modify, and(/or)? distribute this software"),
    ("Unlicense", r"^this is free and unencumbered software"),
)


def _parts(licence: str) -> list[str]:
    return re.split(r" (?:AND|OR) ", licence.replace("(", "").replace(")", ""))


def is_permissive(licence: str) -> bool:
    return all(part in PERMISSIVE for part in _parts(licence))


def detect_licence(files: Mapping[str, str]) -> str:
    top = {path.rpartition(".dist-info/")[2]: path for path in files}
    for name, pattern in _DECLARED:
        found = re.search(pattern, files[top[name]], re.MULTILINE) if name in top else None
        if found and len(found[1]) < 60 and (is_permissive(found[1]) or _COPYLEFT.search(found[1])):
            return found[1]
    for name in sorted(
        name for name in top if NEWEST.files.is_licence(name) and "/" not in name.removeprefix("licenses/")
    ):
        text = " ".join(files[top[name]].lower().split())
        for licence, pattern in _TEXTS:
            if re.search(pattern, text):
                return licence
    return "unknown"
