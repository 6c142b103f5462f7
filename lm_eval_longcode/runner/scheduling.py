"""Runs the samples of all tasks: grouped by context, in bounded waves, each wave to its end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from tqdm import tqdm

from lm_eval_longcode.agent.episodes import Episode
from lm_eval_longcode.backends.api.hidden_reasoning import open_hidden_reasoning
from lm_eval_longcode.backends.api.transport import Unavailable
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.runner.reply_cache import ReplyCache
from lm_eval_longcode.runner.review import RequestLog, Review

# Each live request holds its whole prompt, so a context whose questions come to more than this is split over waves.
MAX_CONTEXT_TOKENS = 12_000_000
FAILED_CONTEXTS = 6  # with nothing but errors from the start, the run tries its shortest sample after so many

Watch = Callable[[Request, Reply, RequestLog], None]  # sees each reply as it comes, and may stop the run


class WaveSize(NamedTuple):
    """The most that a wave holds. It always holds one context or one episode."""

    tokens: int = 4_000_000
    requests: int = 512
    episodes: int = 64


class Generator(Protocol):
    wave_size: WaveSize

    @property
    def known_window(self) -> int | None:
        """The window, as far as it is known without asking a server."""

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yield each request's index and reply, as soon as it is there."""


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
        if group[0].kind.suite.is_likelihood:  # One pass over the context serves them all.
            step = len(group)
        for start in range(0, len(group), step):
            yield group[start : start + step]


def run_jobs(
    jobs: Sequence[Job],
    backend: Generator,
    cache: ReplyCache | None = None,
    progress: bool = True,
    watch: Watch | None = None,
) -> dict[Job, list[RequestLog]]:
    """Give every job its record, not yet judged. Return the logs of each job's requests."""
    total = sum(job.tokens for job in jobs)
    with tqdm(desc="Long code", total=total, unit="tok", unit_scale=True, smoothing=0.05, disable=not progress) as bar:
        runner = _Runner(backend, cache, bar, watch)
        try:
            runner.run(jobs)
        except (_NothingAnswered, Unavailable):
            # The server may refuse long prompts alone, in words that we do not know.
            if runner.has_answer or not runner.try_shortest(jobs):
                raise
            runner.run(jobs)
    runner.review.settle(backend.known_window, cache.mark_cut if cache else None)
    open_hidden_reasoning(job.record for job in jobs)
    return runner.review.logs


class _Runner:
    def __init__(self, backend: Generator, cache: ReplyCache | None, bar: tqdm, watch: Watch | None) -> None:
        self._backend = backend
        self._cache = cache
        self._bar = bar
        self._watch = watch
        self.review = Review()
        self.has_answer = False  # in this run, or in the one that it resumes
        self._ended: set[Job] = set()
        self._failed_contexts: set[str] = set()
        self._is_trying_shortest = False

    def run(self, jobs: Sequence[Job]) -> None:
        for wave in schedule([job for job in jobs if job not in self._ended], self._backend.wave_size):
            self._run_wave(wave)

    def try_shortest(self, jobs: Sequence[Job]) -> bool:
        """Run the shortest one-turn sample that is left, and one episode. Tell whether either was answered."""
        self._is_trying_shortest = True
        for is_agent in (False, True):
            waiting = [job for job in jobs if job not in self._ended and job.setup.has_tools == is_agent]
            if waiting and not self.has_answer:
                self._run_wave([min(waiting, key=lambda job: job.tokens)])
        return self.has_answer

    def _run_wave(self, wave: Sequence[Job]) -> None:
        live: list[tuple[Job, Episode]] = []
        for job in wave:
            try:
                live.append((job, job.start()))
            except SampleError as error:
                job.record = Record.of_error(job.entry, job.setup.official, error)
                self._end(job)
        while live:
            requests = [
                replace(episode.request, continues=job.setup.has_tools, options=job.setup.options)
                for job, episode in live
                if episode.request
            ]
            for index, reply in (self._cache or self._backend).generate(requests):
                job, episode = live[index]
                episode.receive(self.review.admit(job, requests[index], reply, self._backend.known_window))
                if self._watch and not reply.failure:
                    self._watch(requests[index], reply, self.review.logs[job][-1])
                if episode.request is None:
                    job.finish(episode)
                    self._end(job)
                self._stop_if_nothing_is_answered(job, reply)
            live = [(job, episode) for job, episode in live if episode.request]

    def _end(self, job: Job) -> None:
        self._ended.add(job)
        self._bar.update(job.tokens)

    def _stop_if_nothing_is_answered(self, job: Job, reply: Reply) -> None:
        if reply.failure is None or reply.filtered:
            self.has_answer = True
        elif reply.failure == "error" and not self.has_answer:
            self._failed_contexts.add(job.entry.id if job.setup.has_tools else job.entry.context_id)
            if len(self._failed_contexts) >= FAILED_CONTEXTS and not self._is_trying_shortest:
                raise _NothingAnswered(f"Every request to the server fails. Fix this and rerun: {reply.detail}")
