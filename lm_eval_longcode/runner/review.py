"""Sees every reply before its episode does, so that no answer to a prompt that was not read whole is scored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.backends.api.truncation import CutPromptGuard, PromptCount
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.core.record import SCORED
from lm_eval_longcode.runner.bill import cost_of
from lm_eval_longcode.runner.jobs import Job


class RequestLog(NamedTuple):
    """What a sample's record does not tell of one request that was answered."""

    prompt: PromptCount
    reply_tokens: int
    was_used: bool  # its episode went on from the reply
    cache_key: str | None
    model: str | None
    refused: dict[str, str | None]
    # These are 0 for a reply from the cache file.
    cost: float = 0.0
    shared_tokens: int = 0  # those of the prompt that a prefix cache could have served
    cached_tokens: int = 0  # those that it did


class Review:
    def __init__(self) -> None:
        self.logs: defaultdict[Job, list[RequestLog]] = defaultdict(list)
        self._guard = CutPromptGuard()
        self._sent_groups: set[str] = set()

    def admit(self, job: Job, request: Request, reply: Reply, window: int | None) -> Reply:
        """Return the reply, marked `too_long` if its prompt cannot have been read whole."""
        if reply.failure:
            return replace(reply, usage={})
        prompt = PromptCount.of(request, reply)
        self._guard.add(prompt, [log.prompt for log in self.logs[job]])
        fault = _fault_of(request, prompt, window)
        reply_tokens = reply.usage.get("completion_tokens", 0)
        log = RequestLog(prompt, reply_tokens, not fault, reply.cache_key, reply.model, reply.refused)
        if not reply.from_cache:
            log = log._replace(cost=cost_of(request, reply))
            if self._follows_a_request(job, prompt) and prompt.finding == "whole":
                shared = round(prompt.count * (1 - prompt.new_characters / max(1, prompt.characters)))
                log = log._replace(shared_tokens=shared, cached_tokens=reply.usage.get("cached_tokens", 0))
            if prompt.group:
                self._sent_groups.add(prompt.group)
        self.logs[job].append(log)
        return replace(reply, failure="too_long", detail=fault) if fault else reply

    def _follows_a_request(self, job: Job, prompt: PromptCount) -> bool:
        """Tell whether this run has already sent the text that the prompt begins with."""
        earlier = self.logs[job]
        return prompt.group in self._sent_groups or (bool(earlier) and not earlier[-1].prompt.from_cache)

    def settle(self, window: int | None, mark_cut: Callable[[str], None] | None) -> None:
        """Take the samples whose prompts were cut out of the score. Their replies stay in the log and the cache."""
        self._guard.finish(window)
        for job, logs in self.logs.items():
            for log in logs:
                if mark_cut and log.cache_key and log.prompt.finding == "cut":
                    mark_cut(log.cache_key)
            used = [log.prompt for log in logs if log.was_used]
            if not used or job.record.status not in SCORED:
                continue
            # A turn that was dropped from the history does not bear on the answer.
            prompts = [log.prompt for log in logs if log.prompt.characters <= used[-1].characters]
            if cut := [prompt for prompt in prompts if prompt.finding == "cut"]:
                job.record = replace(job.record, status="too_long", detail=cut[0].detail, real_items=None)
            elif any(prompt.check == "none" for prompt in prompts):
                job.record.truncation_check = "none"
            else:
                job.record.truncation_check = used[-1].check


def _fault_of(request: Request, prompt: PromptCount, window: int | None) -> str:
    if prompt.finding == "cut":
        return prompt.detail
    # Some servers take a prompt that does not fit, and shorten the budget or cut the prompt.
    if window and prompt.tokens + request.max_tokens > window:
        is_counted = prompt.is_exact or prompt.tokens == prompt.count
        return too_long(request, prompt.tokens if is_counted else f"about {prompt.tokens}", window).detail
    return ""
