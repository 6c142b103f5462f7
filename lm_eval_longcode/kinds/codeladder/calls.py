"""The calls in a function's source, with their receivers and arguments, as patterns find them."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from lm_eval_longcode.kinds.codeladder.reading import Shown

WORD = re.compile(r"[A-Za-z_$][\w$]*")
_CALL = re.compile(r"(?<![\w$])(?<!def )(?<!fn )(?<!function )#?([\w$]+)(?:(?:::)?<[^()\n]*>)?(?:\?\.)?\(")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|::<[^<>]*>")
_RECEIVER = re.compile(r"(?:#?[\w$]*[?!]?\s*(?:(?<!\.\.)\.(?!\.)|::))*$")
_PUNCTUATION = re.compile(r"""[()\[\]{},]|(?<=[\w:])<|(?<=[^-= ])>|"(?:\\.|[^"\\])*"|'[^'\n]?'|`[^`]*`""")


class CallSite(NamedTuple):
    receiver: tuple[str, ...]  # `a` and `b` of `a.b().name()`
    name: str
    end: int  # of its opening bracket, in the caller's source


@functools.lru_cache(maxsize=4096)
def call_sites(source: str) -> list[CallSite]:
    sites = []
    for call in _CALL.finditer(source):
        receiver: list[str] = []
        if source.endswith((".", "::"), 0, call.start()) and not source.endswith("..", 0, call.start()):
            before, count = source[max(0, call.start() - 300) : call.start()], 1
            while count:
                before, count = _BRACKETS.subn("", before)
            chain = _RECEIVER.search(before[-100:])
            receiver = WORD.findall(chain[0] if chain else "") or ["?"]
        sites.append(CallSite(tuple(receiver), call[1], call.end()))
    return sites


def split_arguments(text: str, start: int) -> list[str]:
    """Return the arguments, or the parameters, of the list that is opened just before `start`."""
    arguments, depth = [], 0
    for token in _PUNCTUATION.finditer(text, start):
        if token[0] in ",)" and depth <= 0:
            arguments.append(text[start : token.start()].strip())
            start = token.end()
            if token[0] == ")":
                break
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
    return arguments


def sites_with(shown: Shown, variable: str) -> list[CallSite]:
    """Return a function's calls; with a variable, those that have it as a whole argument."""
    return [
        site
        for site in call_sites(shown.source)
        if not variable or any(is_passed(variable, text) for text in split_arguments(shown.source, site.end))
    ]


def is_passed(variable: str, argument: str) -> bool:
    return re.sub(r"^\w+ *=(?!=) *|^&(?:mut )?", "", argument) == variable
