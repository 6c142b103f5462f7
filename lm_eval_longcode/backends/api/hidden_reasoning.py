"""Keeps a draft from being scored where the server's chat template opens the reasoning for the model.

The finished replies then hold a closing tag alone, and one that the budget cut off holds no tag at all.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.scoring.replies import THOUGHT_START, final_text

log = logging.getLogger("lm_eval.longcode")
_THOUGHT_END = re.compile(r"</[\w:]*think\w*>|\[/THINK\]")


def open_hidden_reasoning(records: Iterable[Record]) -> None:
    """Put the opening tag before each reply that was cut off, if most finished replies show that it was hidden."""
    replied = [record for record in records if record.status in SCORED and record.reply]
    finished = [record.reply for record in replied if record.finish_reason != "length"]
    tags = [tag for tag in map(_lone_closing_tag, finished) if tag]
    drafts = [record for record in replied if tags and _is_cut_off_without_tags(record)]
    if not drafts:
        return
    log.warning(
        "%d replies that the budget cut off may be unfinished reasoning, since other replies close reasoning that "
        "they never opened. To be sure that no draft is scored, add think_end_token=%s to --model_args.",
        len(drafts),
        min(tags),
    )
    if 2 * len(tags) >= len(finished):
        for record in drafts:
            record.reply = THOUGHT_START + record.reply


def _lone_closing_tag(reply: str) -> str | None:
    end = _THOUGHT_END.search(reply)
    if end is None or end[0].replace("/", "") in reply[: end.start()] or end[0] in final_text(reply):
        return None
    return end[0]


def _is_cut_off_without_tags(record: Record) -> bool:
    if record.finish_reason != "length" or _THOUGHT_END.search(record.reply):
        return False
    return bool(final_text(record.reply).strip())
