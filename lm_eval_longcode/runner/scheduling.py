"""Runs the samples of all tasks: grouped by context, in bounded waves, each wave to its end."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from lm_eval_longcode.agent.episodes import Episode
from lm_eval_longcode.backends.base import Backend, WaveSize
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import Finding
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.runner.reply_cache import ReplyCache
from lm_eval_longcode.runner.sanity import FAILED_CONTEXTS, EarlyStops, PromptCacheWatch

# Each live request holds its whole prompt, so a context whose questions come to more than this is split over waves.
MAX_CONTEXT_TOKENS = 12_000_000


class _NothingAnswered(LongcodeError):
    """Every request so far has failed."""


def schedule(jobs: Sequence[Job], size: WaveSize) -> Iterator[list[Job]]:
    """Yield waves in which the questions of a context stand together.

    The longest go first, so that a window or a memory that is too small shows at once.
    """
    wave: list[Job] = []
    tokens = episodes = 0
    for part in _inseparable_parts(jobs):
        part_tokens = sum(job.tokens for job in part)
        part_episodes = sum(job.setup.has_tools for job in part)
        needed = WaveSize(tokens + part_tokens, len(wave) + len(part), episodes + part_episodes)
        if wave and any(need > limit for need, limit in zip(needed, size, strict=True)):
            yield wave
            wave, tokens, episodes = [], 0, 0
        wave += part
        tokens, episodes = tokens + part_tokens, episodes + part_episodes
    if wave:
        yield wave


def _inseparable_parts(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Yield the questions of each context together, and then each episode alone."""
    contexts = defaultdict(list)
    for job in jobs:
        contexts[job.setup.has_tools, job.dataset.info.hash, job.entry.context_id].append(job)
    for group in sorted(contexts.values(), key=lambda group: (group[0].setup.has_tools, -group[0].tokens)):
        step = 1 if group[0].setup.has_tools else max(2, MAX_CONTEXT_TOKENS // group[0].tokens)
        if not group[0].kind.suite.has_replies:  # One pass over the context serves them all.
            step = len(group)
        for start in range(0, len(group), step):
            yield group[start : start + step]


def run_jobs(jobs: Sequence[Job], backend: Backend, cache_file: Path | None = None, progress: bool = True) -> None:
    """Give every job its tally and its record, not yet judged. The backend's replies are final."""
    total = sum(job.tokens for job in jobs)
    with (
        contextlib.closing(ReplyCache(cache_file, backend)) if cache_file else contextlib.nullcontext() as cache,
        tqdm(desc="Long code", total=total, unit="tok", unit_scale=True, smoothing=0.05, disable=not progress) as bar,
    ):
        runner = _Runner(jobs, backend, cache, bar)
        try:
            runner.run()
        except _NothingAnswered:
            # The server may refuse long prompts alone, in words that we do not know.
            if not runner.try_shortest():
                raise
            runner.run()


class _Runner:
    def __init__(self, jobs: Sequence[Job], backend: Backend, cache: ReplyCache | None, bar: tqdm) -> None:
        self._backend, self._bar = backend, bar
        self._generate = (cache or backend).generate
        self._stops = EarlyStops(jobs, backend.warn)
        self._prompt_cache = PromptCacheWatch(backend.cache_advice, backend.warn)
        self._unfinished = {job: job.tokens for job in jobs}  # each with the part of the bar that it has yet to fill
        self._failed_contexts: set[str] = set()
        self._has_answer = False  # in this run, or in the one that it resumes
        self._is_trying_shortest = False

    def run(self) -> None:
        for wave in schedule(list(self._unfinished), self._backend.wave_size):
            self._run_wave(wave)

    def try_shortest(self) -> bool:
        """Run the shortest one-turn sample that is left, and one episode. Tell whether either was answered."""
        self._is_trying_shortest = True
        for is_agent in (False, True):
            waiting = [job for job in self._unfinished if job.setup.has_tools == is_agent]
            if waiting and not self._has_answer:
                self._run_wave([min(waiting, key=lambda job: job.tokens)])
        return self._has_answer

    def _run_wave(self, wave: Sequence[Job]) -> None:
        live: list[tuple[Job, Episode]] = []
        for job in wave:
            if episode := job.try_start():
                live.append((job, episode))
            else:
                self._advance(job, None, 0)
        while live:
            requests = [job.request(episode) for job, episode in live]
            for index, reply in self._generate(requests):
                job, episode = live[index]
                if reply.prompt_was_cut:
                    self._backend.warn(str(Finding("server_cuts")))
                if not reply.failure:
                    episode.record.past_trained_window |= self._passes_trained_window(requests[index], reply)
                    self._prompt_cache.see(requests[index], reply)
                job.receive(episode, reply)
                self._advance(job, reply, episode.turns_left)
                self._stop_if_nothing_is_answered(job, reply)
            live = [(job, episode) for job, episode in live if episode.request]

    def _advance(self, job: Job, reply: Reply | None, turns_left: int) -> None:
        left = self._unfinished.pop(job)
        step = left // (turns_left + 1)
        if turns_left:
            self._unfinished[job] = left - step
        self._bar.update(step)
        self._stops.see(job, reply, is_last=not turns_left)

    def _passes_trained_window(self, request: Request, reply: Reply) -> bool:
        """Tell whether a prompt and its reply have more tokens than the model has positions. If so, warn."""
        positions = self._backend.extended_window or self._backend.trained_window
        prompt = reply.sent_tokens or reply.usage.get("prompt_tokens") or request.rough_tokens
        if positions is None or prompt + reply.usage.get("completion_tokens", 0) <= positions:
            return False
        advice = Finding("past_trained_window").advice
        self._backend.warn(f"This run goes past the model's trained window of {positions:,} tokens. {advice}")
        return True

    def _stop_if_nothing_is_answered(self, job: Job, reply: Reply) -> None:
        if reply.failure is None or reply.filtered:
            self._has_answer = True
        elif reply.failure == "error" and not self._has_answer:
            self._failed_contexts.add(job.entry.id if job.setup.has_tools else job.entry.context_id)
            if len(self._failed_contexts) >= FAILED_CONTEXTS and not self._is_trying_shortest:
                raise _NothingAnswered(f"Every request to the server fails. Fix this and rerun: {reply.detail}")
