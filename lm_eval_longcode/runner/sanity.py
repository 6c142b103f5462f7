"""Watches replies as they come: stops a run whose score would tell nothing, and warns of one that costs too much."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable

from lm_eval_longcode.backends.base import stop_or_warn
from lm_eval_longcode.core.bill import MIN_CACHED_TOKENS
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.results.diagnosis import Finding, reply_symptoms
from lm_eval_longcode.runner.jobs import Job

FIRST_REPLIES = 8  # fewer do not show that nearly all have a fault
FAILED_CONTEXTS = 6  # so many errors before the first answer show that the server answers nothing
_LATEST_REPLIES = 50
_NEARLY_ALL = 0.9
_TOLERATED = 0.1  # the share of replies whose reasoning our default budget may cut off
_MIN_SHARED_TOKENS = 20_000
_MIN_SHARING_REQUESTS = 4


def is_over_a_tenth(count: int, seen: int, to_come: int) -> bool:
    """Tell whether a run's share is above a tenth: whatever the replies to come hold, or by three standard errors."""
    chance = 3 * math.sqrt(seen * _TOLERATED * (1 - _TOLERATED)) if seen >= FIRST_REPLIES else math.inf
    return count > min(_TOLERATED * (seen + to_come), _TOLERATED * seen + chance)


class EarlyStops:
    """The same for a live run, for imported replies and for Inspect."""

    def __init__(self, jobs: Iterable[Job], warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._told: set[str] = set()
        self._latest: deque[Iterable[str]] = deque(maxlen=_LATEST_REPLIES)  # each reply's symptoms
        # These count only the samples that have our default budget.
        self._unfinished = sum(map(_has_default_budget, jobs))
        self._seen = self._cut_off = 0

    def see(self, job: Job, reply: Reply | None, is_last: bool = True) -> None:
        """Take in a job's reply, or None if it ends without one."""
        symptoms: Iterable[str] = ()
        is_text = reply is not None and not reply.failure and not reply.targets
        if reply and is_text:
            symptoms = () if reply.tool_calls else reply_symptoms(reply.text, reply.reasoning, reply.finish_reason)
            self._latest.append(symptoms)
        if _has_default_budget(job):
            self._unfinished -= is_last
            self._seen += is_text
            self._cut_off += "reasoning_cut_off" in symptoms
            if is_over_a_tenth(self._cut_off, self._seen, self._unfinished):
                self._stop(job, Finding("reasoning_cut_off", self._cut_off, self._seen))
        for code in {"reasoning_cut_off", "byte_marks"}.intersection(symptoms):
            count = sum(code in latest for latest in self._latest)
            if len(self._latest) >= FIRST_REPLIES and count >= _NEARLY_ALL * len(self._latest):
                self._stop(job, Finding(code, count, len(self._latest)))

    def _stop(self, job: Job, finding: Finding) -> None:
        if finding.code not in self._told:
            self._told.add(finding.code)
            stop_or_warn(job.setup.options, str(finding), self._warn)


def _has_default_budget(job: Job) -> bool:
    return job.setup.budget is None and job.kind.suite.has_replies


class PromptCacheWatch:
    """Warns once if a prefix cache has served under half of the tokens that prompts shared with earlier ones."""

    def __init__(self, advice: Callable[[], str | None], warn: Callable[[str], None]) -> None:
        self._advice, self._warn = advice, warn
        self._sent: dict[str, int] = {}  # by a context's or an episode's prefix, the tokens of its last prompt
        self._counts: Counter[str] = Counter()

    def see(self, request: Request, reply: Reply) -> None:
        count = reply.usage.get("prompt_tokens", 0)
        # Some servers leave cached tokens out of the count.
        if reply.from_cache or request.prefix is None or count < request.rough_tokens / 2:
            return
        if earlier := self._sent.get(request.prefix):
            # A turn begins with the one before it, and a question with its context.
            shared = min(earlier, count * (request.characters - request.unshared) // request.characters)
            if shared >= MIN_CACHED_TOKENS:
                self._counts.update(requests=1, shared=shared, cached=reply.usage.get("cached_tokens", 0))
        self._sent[request.prefix] = count
        requests, shared, cached = (self._counts[key] for key in ("requests", "shared", "cached"))
        has_evidence = requests >= _MIN_SHARING_REQUESTS and shared >= _MIN_SHARED_TOKENS
        if has_evidence and cached < shared / 2 and not self._counts["warnings"] and (advice := self._advice()):
            self._counts["warnings"] += 1
            self._warn(str(Finding("prompt_cache_missed", cached, shared, detail=advice)))
