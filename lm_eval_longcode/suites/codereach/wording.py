"""All the text of CodeReach that is no project's own: a file's first line, and what stands around a target."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lm_eval_longcode.core.splice import dedent


class Spelling(NamedTuple):
    """How one language writes these things."""

    comment: str
    stub_start: str  # before a stub's name
    statement_end: str
    stub_end: str  # after a stub's parameter list
    probe_files: Mapping[str, str]  # by kind, the name of the file that a group's probes stand in


_SCRIPT = Spelling("//", "declare function ", ";", ";", {"signature": "index.d.ts", "call": "callers.ts"})
SPELLINGS = {
    "python": Spelling("#", "def ", "", ": ...", {"signature": "stubs.pyi", "call": "callers.py"}),
    "typescript": _SCRIPT,
    "javascript": _SCRIPT._replace(probe_files={"signature": "index.d.ts", "call": "callers.js"}),
    "rust": Spelling("//", "fn ", ";", ";", {"signature": "stubs.rs", "call": "callers.rs"}),
}


class ProbeText(NamedTuple):
    lead: str
    target: str
    end: str


def plain_file(path: str, text: str, language: str) -> str:
    return f"{SPELLINGS[language].comment} File: {path}\n{text}"


def _signature_probe(name: str, parameters: str, spelling: Spelling) -> ProbeText:
    return ProbeText(f"{spelling.stub_start}{name}(", parameters, spelling.stub_end)


def _call_probe(name: str, caller: str, spelling: Spelling) -> ProbeText:
    return ProbeText(dedent(caller + name).removesuffix(name), name, f"(...){spelling.statement_end}")


# By kind: from a function's new name, and the stretch of real code that the recipe gives for its probe.
PROBES: Mapping[str, Callable[[str, str, Spelling], ProbeText]] = {"signature": _signature_probe, "call": _call_probe}
