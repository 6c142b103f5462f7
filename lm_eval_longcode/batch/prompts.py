"""The prompts of one-turn samples, and the ids under which they leave and their replies come back."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval_longcode.core.exchange import Message, Request
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.settings import condition, provenance
from lm_eval_longcode.runner.choosing import ChosenTask, by_context
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import Task, parse_task

_PLAIN_DATASETS = ("20b1123a5c04c92a", "a6cd8673ccc221c2")  # the hashes of `v1` and `ladder1`
_OFFICIAL = "official_"
_LONGEST_STEM = 46  # With a prefix and a hash, that is within the 64 characters of a batch's `custom_id`.


def prompt_id(facts: Mapping[str, Any], sample_id: str) -> str:
    """Return a sample's id, given its task's provenance."""
    task = parse_task(facts["task"])
    stem = sample_id
    if not re.fullmatch(rf"{task.kind.name}-[\w-]+", stem, re.ASCII) or len(stem) > _LONGEST_STEM:
        stem = f"{task.kind.name}-{text_hash(sample_id)}"
    if facts["dataset_hash"] in _PLAIN_DATASETS and not condition(facts):
        return stem
    return f"{_OFFICIAL if task.official else ''}{stem}--{text_hash(facts['dataset_hash'] + condition(facts))[:6]}"


def task_of(given_id: str) -> Task:
    kind = given_id.removeprefix(_OFFICIAL).partition("-")[0]
    is_official = given_id.startswith(_OFFICIAL)
    if kind not in KINDS or (is_official and not KINDS[kind].suite.has_official_data):
        raise unknown_id(given_id)
    return Task(KINDS[kind], is_official)


def unknown_id(given_id: str) -> LongcodeError:
    return LongcodeError(
        f"The id {given_id!r:.90} is unknown: none of the chosen samples has it. Keep each id as it was written, and "
        "give the options that its prompt was written with, such as the dataset, the lengths and the context."
    )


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
