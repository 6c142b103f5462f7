"""What the results record of how a task's replies were made. These facts join those of `run.facts`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

from lm_eval_longcode.core.exchange import TruncationCheck
from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.legacy.runs import unrecorded_truncation_check, with_sent_decoding


class BackendFacts(TypedDict, total=False):
    chat_template_applied: bool
    temperature: float | None  # None if none was sent, so that the provider's default held
    max_gen_toks: int | None  # the user's budget, which replaced each sample's own
    window: int | None
    # Older results lack these.
    sampled: bool
    sampled_by_mistake: bool
    sent: dict[str, Any]  # the decoding settings that were really sent, less the budget
    seed: int | None  # that of the first draw; None if the backend was given none
    refused_fields: dict[str, str | None]  # what the server refused, and the name that was sent in its place
    enable_thinking: bool | None  # None leaves the template's default
    prompt_cache_marks: str | None  # the style of cache breakpoints that was used: a `prompt_cache.Style`
    usage: dict[str, int]  # the sum of the samples' usage
    replies: int  # one for each turn and draw
    cached_replies: int  # how many of those came from the --use_cache file
    served_models: list[str]
    trained_window: int | None  # the positions that the model's config gives it, before any scaling
    extended_window: int | None  # what its rope scaling, such as YaRN, extends that to
    cost: float  # of the replies that this run paid for; only with the option `price`


def backend_facts(results: Mapping[str, Any], task: str) -> BackendFacts:
    """Return a task's facts from a results file, with what older files lack or misstate put right."""
    stored = with_sent_decoding(results, task)
    return cast(BackendFacts, {key: stored[key] for key in BackendFacts.__annotations__ if key in stored})


def truncation_check(results: Mapping[str, Any], records: Sequence[Record]) -> TruncationCheck:
    """Return the weakest check against truncation that any scored sample of a run had."""
    draws = [draw for record in records for draw in (record, *record.other_draws)]
    checks = {draw.truncation_check or unrecorded_truncation_check(results) for draw in draws if draw.status in SCORED}
    if "none" in checks:
        return "none"
    return "usage" if "usage" in checks else "tokens"
