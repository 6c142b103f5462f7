"""One sample's place in a run, from its entry to its record."""

from __future__ import annotations

from dataclasses import dataclass, field

from lm_eval_longcode.agent.episodes import AgentEpisode, Episode
from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.datasets import Dataset, Entry
from lm_eval_longcode.scoring.replies import final_text
from lm_eval_longcode.suites import KINDS, Kind

EPISODE_TOKENS = 60_000  # roughly what all the turns of an agent send
QUESTION_TOKENS = 500
EVIDENCE_TOKENS = 1700  # of the context; the mean of `ladder1`


@dataclass(eq=False)
class Job:
    dataset: Dataset
    entry: Entry
    setup: Setup
    draw: int = 0  # which of the sample's `repeats` it is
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

    def finish(self, episode: Episode) -> None:
        """Keep an ended episode's record, with what can be known only while the sample's text is at hand."""
        self.record = episode.record
        if self.kind.find_real_items and self.record.status == "ok":
            self.record.real_items = self.kind.find_real_items(episode.sample, final_text(self.record.reply))
