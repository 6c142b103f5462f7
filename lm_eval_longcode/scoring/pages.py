"""Reads LDU's answer, a page of documentation, and scores it by BLEU."""

from __future__ import annotations

import functools
import re

from sacrebleu.metrics.bleu import BLEU

from lm_eval_longcode.scoring.replies import FENCE

_TEXT_HEADING = re.compile(r"^[#* \t]{0,9}the complete documentation[:* \t#]*$", re.IGNORECASE | re.MULTILINE)
_NUMBER_HEADING = re.compile(r"^[#* \t]{0,9}the sequence number[:* \t#]*\s*\[?\d*\]?", re.IGNORECASE | re.MULTILINE)
_INTRODUCTION = re.compile(r"\s*(?:here|sure|certainly|below|the documentation)\b[^\n]*:\n", re.IGNORECASE)
_LONGEST = 10  # times the gold's length


def page_text(text: str) -> str:
    start = _TEXT_HEADING.search(text) or _NUMBER_HEADING.search(text) or _INTRODUCTION.match(text)
    before, page = (text[: start.start()], text[start.end() :]) if start else ("", text)
    outer = FENCE.findall(before)
    if len(outer) % 2 == 0 and (first := FENCE.match(page.lstrip("\n"))):
        outer, page = [first[1]], page.lstrip("\n")[first.end() :]
    if len(outer) % 2:
        # The page's own fences come in pairs. One more closes the outer block, and what follows it is talk.
        fences = [fence for fence in FENCE.finditer(page) if len(fence[1]) >= len(outer[-1])]
        if len(fences) % 2:
            page = page[: fences[-1].start()]
    page = page.partition("<END>")[0]
    return without_fences(page.partition("<BEGIN>")[2] or page)


def without_fences(text: str) -> str:
    return FENCE.sub("", text).strip()


@functools.cache
def _metric() -> BLEU:
    return BLEU(effective_order=True)


def bleu(candidate: str, reference: str) -> float:
    """sacreBLEU's sentence score, from 0 to 1."""
    candidate, reference = " ".join(candidate.split()), " ".join(reference.split())
    if not candidate or candidate == reference:
        return float(bool(candidate))
    # The excess of a runaway reply counts as matching nothing, without being read.
    kept = candidate[: max(20_000, _LONGEST * len(reference))]
    return min(1.0, _metric().sentence_score(kept, [reference]).score / 100) * len(kept) / len(candidate)
