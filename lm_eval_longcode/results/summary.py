"""What the user is told when a run ends: its tokens, and all that kept a sample from being scored in full."""

from __future__ import annotations

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import Counts, count
from lm_eval_longcode.results.settings import BackendFacts
from lm_eval_longcode.runner.review import RequestLog
from lm_eval_longcode.runner.sanity import MIN_SHARED_TOKENS, PAST_TRAINED_WINDOW
from lm_eval_longcode.scoring.replies import MAX_REPLY_CHARACTERS

log = logging.getLogger("lm_eval.longcode")
_WINDOW = (
    "a larger window (`max_model_len` for vllm, `max_length` for hf and local-completions, or the server's own "
    "setting), or a smaller `--gen_kwargs max_gen_toks`"
)
_CUTTING = (
    "The server is cutting prompts without saying so, and no reply to a cut prompt is scored. Raise its context size "
    "(Ollama: num_ctx), and give that size as `max_length` in --model_args."
)


class Finished(NamedTuple):
    """One sample with all its draws, small enough to be sent between ranks."""

    task: str
    record: Record
    requests: list[RequestLog]
    context: str  # the option

    @classmethod
    def of(cls, task: str, record: Record, requests: list[RequestLog], context: str) -> Finished:
        return cls(task, _without_text(record), requests, context)


def _without_text(record: Record) -> Record:
    other_draws = [_without_text(draw) for draw in record.other_draws]
    return replace(record, question="", gold=[], neutral=[], transcript=[], other_draws=other_draws)


def refused_fields(samples: Sequence[Finished]) -> dict[str, str | None]:
    return {name: sent for sample in samples for request in sample.requests for name, sent in request.refused.items()}


def task_facts(samples: Sequence[Finished], has_prices: bool = False) -> BackendFacts:
    requests = [request for sample in samples for request in sample.requests]
    facts: BackendFacts = {
        "usage": count(sample.record for sample in samples).usage,
        "replies": len(requests),
        "cached_replies": sum(request.prompt.from_cache for request in requests),
        "served_models": sorted({request.model for request in requests if request.model}),
    }
    if has_prices:
        facts["cost"] = sum(request.cost for request in requests)
    return facts


def summarize_run(samples: Sequence[Finished], window: int | None, cache_advice: str | None) -> None:
    """Log the closing lines, or raise if no sample fits. `cache_advice` says why a prefix cache may miss."""
    records = [
        replace(draw, other_draws=[]) for sample in samples for draw in (sample.record, *sample.record.other_draws)
    ]
    requests = [request for sample in samples for request in sample.requests]
    is_cutting = any(request.prompt.finding == "cut" for request in requests)
    counts = count(records)
    log.info("%s", _usage_line(counts, requests))
    contexts = {sample.context for sample in samples}
    if all(record.status == "too_long" for record in records):
        advice = _CUTTING if is_cutting else f"Use {_WINDOW}. {_window_hint(records, contexts)}"
        raise LongcodeError(
            f"None of the {len(records)} samples fits the model's window, so all are too_long. The shortest: "
            f"{_shortest(records).detail} {advice}"
        )
    notes = [
        *_truncation_notes(records, is_cutting, window),
        *_coverage_notes(records, contexts),
        *reply_notes(counts),
        *_tool_notes(samples),
        *_cache_notes(requests, cache_advice),
    ]
    for note in notes:
        log.warning("%s", note)


def _shortest(records: Sequence[Record]) -> Record:
    return min(records, key=lambda record: (WINDOWS.get(record.length or "", 0), record.prompt_tokens or 0))


def _window_hint(records: Sequence[Record], contexts: set[str]) -> str:
    """Say what window the shortest bucket needs, from its samples: a changed prompt or budget changes that."""
    length = _shortest(records).length
    if "retrieved" in contexts:
        return "A lower `retrieved_tokens` makes the prompts shorter."
    if length is None or contexts != {"full"}:  # The stored counts are of full prompts.
        return "`longcode plan --window N` shows what fits a window."
    # An official prompt has no stored count, and can fill its whole bucket by another tokenizer.
    needs = [
        (record.prompt_tokens or WINDOWS[length] * 5 // 4) + record.max_gen_toks
        for record in records
        if record.length == length
    ]
    window = math.ceil(max(needs) / 1024) * 1024
    return f"The `{length}` samples need a window of about {window} tokens; `longcode plan` counts for your tokenizer."


def _by_length(records: Sequence[Record]) -> str:
    lengths = Counter(record.length or "GraphCode" for record in records)
    return ", ".join(f"{length}: {number}" for length, number in lengths.items())


def _coverage_notes(records: Sequence[Record], contexts: set[str]) -> Iterator[str]:
    scored = [record for record in records if record.status in SCORED]
    if too_long := [record for record in records if record.status == "too_long"]:
        advice = (
            "Or leave them out with the `lengths` option." if contexts == {"full"} else _window_hint(too_long, contexts)
        )
        yield (
            f"{len(too_long)} of {len(records)} samples are too_long, and lower coverage ({_by_length(too_long)}). "
            f"The shortest: {_shortest(too_long).detail} Use {_WINDOW}. {advice}"
        )
    if errors := [record for record in records if record.status == "error"]:
        note = (
            f"{len(errors)} of {len(records)} samples ended in an error, and lower coverage ({_by_length(errors)}). "
            f"The first: {errors[0].detail} A rerun with the same --use_cache asks only for these."
        )
        scored_lengths = {record.length for record in scored}
        if scored and any(record.length and record.length not in scored_lengths for record in errors):
            note += " If the server refuses long prompts, leave them out with the `lengths` option."
        yield note


def _truncation_notes(records: Sequence[Record], is_cutting: bool, window: int | None) -> Iterator[str]:
    if is_cutting:
        yield _CUTTING
    unchecked = sum(record.truncation_check == "none" for record in records)
    if unchecked and window is None:
        yield (
            f"For {unchecked} of {len(records)} samples the server's counts cannot tell whether it read the whole "
            "prompt, so a cut prompt would pass unseen. Give the server's window as `max_length` in --model_args."
        )


def reply_notes(counts: Counts) -> Iterator[str]:
    of_all = f"of {counts.samples} samples"
    if counts.filtered:
        yield f"In {counts.filtered} {of_all} the provider's content filter withheld the reply. These are errors."
    if counts.cut_off:
        yield (
            f"In {counts.cut_off} {of_all} the budget cut off a reply, which was scored as it stood. "
            "If the model was still reasoning or answering, raise `--gen_kwargs max_gen_toks=N`."
        )
    if counts.reasoning_only:
        yield (
            f"In {counts.reasoning_only} {of_all} only reasoning came, with no answer, and scored 0. Raise "
            "`--gen_kwargs max_gen_toks=N`, or check the server's reasoning parser."
        )
    if counts.repeated:
        yield (
            f"In {counts.repeated} {of_all} the reply was repeated output: one character or token, over and over. "
            "They are scored, but point to a fault of the server or to an overrun window, which no budget fixes. "
            "Check the server's version and dtype, and the model's trained window."
        )
    if counts.oversized:
        yield f"In {counts.oversized} {of_all} the reply had over {MAX_REPLY_CHARACTERS:,} characters, and is unparsed."
    if counts.past_trained_window:
        yield f"{counts.past_trained_window} {of_all} went past the model's trained window. {PAST_TRAINED_WINDOW}"
    if counts.window_full:
        yield (
            f"In {counts.window_full} {of_all} the history filled the window, which cut the episode short. They are "
            f"scored, and may be lower for it. Use {_WINDOW}."
        )


def _tool_notes(samples: Sequence[Finished]) -> Iterator[str]:
    calls = defaultdict(list)
    for task, record, *_ in samples:
        for draw in (record, *record.other_draws):
            if draw.status in SCORED and draw.tool_calls is not None:
                calls[task].append(draw.tool_calls)
    if idle := [task for task, numbers in calls.items() if not any(numbers)]:
        yield (
            f"No tool ran in any episode of {', '.join(idle)}, so the model answered without seeing the code. Read a "
            "logged transcript: if it writes calls in a form of its own, serve it with a tool parser and use "
            "tool_protocol=native."
        )


def _cache_notes(requests: Sequence[RequestLog], cache_advice: str | None) -> Iterator[str]:
    cached_models = {request.model for request in requests if request.model and request.prompt.from_cache}
    fresh_models = {request.model for request in requests if request.model and not request.prompt.from_cache}
    if cached_models and fresh_models and cached_models != fresh_models:
        yield (
            f"The replies from the cache are by {', '.join(sorted(cached_models))}, and the fresh ones by "
            f"{', '.join(sorted(fresh_models))}, so the scores may mix two models. Use a new --use_cache file."
        )
    shared = sum(request.shared_tokens for request in requests)
    cached = sum(request.cached_tokens for request in requests)
    if cache_advice and shared >= MIN_SHARED_TOKENS and cached < shared / 2:
        yield f"The prompt cache served {cached:,} tokens, where about {shared:,} were shared. {cache_advice}"


def _usage_line(counts: Counts, requests: Sequence[RequestLog]) -> str:
    usage = Counter(counts.usage)
    if usage["prompt_tokens"]:
        line = f"Tokens: {usage['prompt_tokens']:,} in prompts, of which {usage['cached_tokens']:,} were cached"
        if usage["cache_write_tokens"]:
            line += f" and {usage['cache_write_tokens']:,} written to the prompt cache"
        line += f"; {usage['completion_tokens']:,} in replies"
        line += f", of which {usage['reasoning_tokens']:,} were reasoning." if usage["reasoning_tokens"] else "."
    else:
        line = "The backend reported no token usage."
    if cached := sum(request.prompt.from_cache for request in requests):
        line += f" {cached} of {len(requests)} replies came from the cache file, and cost nothing now."
    if cost := sum(request.cost for request in requests):
        line += f" At the given prices this run spent {cost:.2f}."
    return line
