"""One sample's place in a run, from its entry to its record."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lm_eval_longcode.agent.episodes import AgentEpisode, Episode
from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.bill import cost_of
from lm_eval_longcode.core.exchange import Reply, Request, TruncationCheck
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.datasets import Dataset, Entry
from lm_eval_longcode.errors import SampleError
from lm_eval_longcode.scoring.replies import final_text
from lm_eval_longcode.suites import KINDS, Kind

EPISODE_TOKENS = 60_000  # roughly what all the turns of an agent send
QUESTION_TOKENS = 500
EVIDENCE_TOKENS = 1700  # of the context; the mean of `ladder1`
_WEAKEST_FIRST: tuple[TruncationCheck | None, ...] = ("none", "usage", "tokens", None)


@dataclass(eq=False)
class Job:
    dataset: Dataset
    entry: Entry
    setup: Setup
    draw: int = 0  # which of the sample's `repeats` it is
    tally: list[Reply] = field(init=False, default_factory=list)  # its replies, for their counts and costs
    record: Record = field(init=False)  # once it has ended

    @property
    def kind(self) -> Kind:
        return KINDS[self.entry.kind]

    @property
    def tokens(self) -> int:
        """Roughly the prompt tokens that it will send."""
        options = self.setup.options
        if options.context == "none":
            return QUESTION_TOKENS
        if options.context == "evidence":
            return EVIDENCE_TOKENS
        if self.setup.has_tools or self.entry.length is None:
            return EPISODE_TOKENS
        whole = self.entry.prompt_tokens or WINDOWS[self.entry.length]
        return min(whole, options.retrieved_tokens + QUESTION_TOKENS) if options.context == "retrieved" else whole

    def start(self) -> Episode:
        """Load the sample and begin its episode, or raise `SampleError`."""
        sample = self.dataset.load(self.entry)
        if self.setup.wording.present:
            sample = self.setup.wording.present(sample, self.setup.options)
        episode = AgentEpisode if self.setup.has_tools else self.kind.suite.episode
        return episode(sample, self.setup, self.draw)

    def try_start(self) -> Episode | None:
        """Begin its episode. If the sample cannot be had, end the job with an error."""
        try:
            return self.start()
        except SampleError as error:
            self.record = Record.of_error(self.entry, self.setup.official, error)
            return None

    def request(self, episode: Episode) -> Request:
        """Return what an episode that has not ended asks of the backend."""
        assert episode.request is not None
        return replace(episode.request, continues=self.setup.has_tools, options=self.setup.options)

    def receive(self, episode: Episode, reply: Reply) -> None:
        """Count a reply and hand it to the episode. If that ends it, keep its record."""
        cost = 0 if reply.from_cache else reply.cost + cost_of(self.request(episode), reply)
        self.tally.append(replace(reply, cost=cost, reasoning="", replay={}))
        if not reply.failure:
            check = reply.truncation_check or ("tokens" if reply.sent_tokens else "none")
            episode.record.truncation_check = min(check, episode.record.truncation_check, key=_WEAKEST_FIRST.index)
        episode.receive(reply)
        if episode.request is None:
            self.finish(episode)

    def finish(self, episode: Episode) -> None:
        """Keep an ended episode's record, with what can be known only while the sample's text is at hand."""
        self.record = episode.record
        if self.kind.find_real_items and self.record.status == "ok":
            self.record.real_items = self.kind.find_real_items(episode.sample, final_text(self.record.reply))


def totals(jobs: Sequence[Job]) -> dict[str, Any]:
    """Return what a task's requests took in this run. A rerun from the cache has the same records, and other totals."""
    replies = [reply for job in jobs for reply in job.tally]
    answers = [reply for reply in replies if not reply.failure]
    facts = {
        "usage": dict(sum((Counter(reply.usage) for reply in replies), Counter[str]())),
        "served_models": sorted({reply.model for reply in answers if reply.model}),
        "replies": len(answers),
        "cached_replies": sum(reply.from_cache for reply in answers),
    }
    has_prices = any(job.setup.options.price is not None for job in jobs)
    return facts | ({"cost": math.fsum(reply.cost for reply in replies)} if has_prices else {})
