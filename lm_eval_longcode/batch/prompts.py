"""The prompts of one-turn samples, each with its id."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lm_eval_longcode.batch.ids import prompt_id
from lm_eval_longcode.core.exchange import Message, Request
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.run.chosen import ChosenTask, by_context
from lm_eval_longcode.run.facts import provenance
from lm_eval_longcode.run.jobs import Job


class ChatPrompt(NamedTuple):
    """What another framework sends to a model. It is also a line of the `jsonl` format."""

    id: str
    task: str
    messages: list[Message]
    max_tokens: int


class Pending(NamedTuple):
    """A sample whose text is made only when it is needed."""

    id: str
    task: str
    job: Job

    def request(self) -> Request:
        request = self.job.start().request
        assert request is not None
        return replace(request, options=self.job.setup.options)

    def prompt(self) -> ChatPrompt:
        request = self.request()
        return ChatPrompt(self.id, self.task, request.messages, request.max_tokens)


def pending_by_context(chosen: Sequence[ChosenTask]) -> list[list[Pending]]:
    """Return the questions of each context together."""
    for task in chosen:
        _check_one_turn(task)
    facts = {task.name: provenance(task.selection) for task in chosen}
    return [
        [
            Pending(prompt_id(facts[task.name], entry.id), task.name, Job(task.selection.dataset, entry, task.setup))
            for task, entry in questions
        ]
        for questions in by_context(chosen)
    ]


def all_pending(chosen: Sequence[ChosenTask]) -> list[Pending]:
    return [pending for questions in pending_by_context(chosen) for pending in questions]


def _check_one_turn(task: ChosenTask) -> None:
    if task.setup.has_tools:
        raise LongcodeError(
            f"{task.name} uses tools: each of its prompts depends on the model's last reply, so they cannot be written "
            "ahead. Run it with lm_eval, and name only one-turn tasks here, such as codeladder or longcodeu."
        )
    if task.selection.task.kind.suite.is_likelihood:
        raise LongcodeError(f"{task.name} is scored by likelihood, which no reply holds. Run it with lm_eval.")
