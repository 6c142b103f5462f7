"""The prompts of one-turn samples, under the ids by which their replies come back."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from lm_eval_longcode.core.exchange import Message, Request
from lm_eval_longcode.core.hashing import full_id, is_full_id, kind_of_id
from lm_eval_longcode.core.options import Options, option_names
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.datasets import Entry, Selection, select
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.results.settings import condition, provenance
from lm_eval_longcode.runner.choosing import ChosenTask, by_context, choose
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.tasks import Task, all_tasks, expand_tasks

log = logging.getLogger("lm_eval.longcode")
Made = TypeVar("Made")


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
        return self.job.request(self.job.start())

    def prompt(self) -> ChatPrompt:
        request = self.request()
        return ChatPrompt(self.id, self.task, request.messages, request.max_tokens)


def id_maker(facts: Mapping[str, Any]) -> Callable[[str], str]:
    """Return the function from a sample's own id to its full id, given its task's provenance."""
    task, way = all_tasks()[facts["task"]], condition(facts)
    return lambda sample_id: full_id(task.kind.name, sample_id, facts["dataset_hash"], way, task.official)


def pending_by_context(chosen: Sequence[ChosenTask]) -> list[list[Pending]]:
    """Return the questions of each context together."""
    for task in chosen:
        if task.setup.has_tools:
            raise LongcodeError(
                f"{task.name} uses tools: each of its prompts depends on the model's last reply, so they cannot be "
                "written ahead. Run it with lm_eval, and name only one-turn tasks, such as codeladder or longcodeu."
            )
        _check_has_reply(task.selection.task)
    ids = {task.name: id_maker(provenance(task.selection)) for task in chosen}
    return [
        [Pending(ids[task.name](entry.id), task.name, task.job(entry)) for task, entry in questions]
        for questions in by_context(chosen)
    ]


def _check_has_reply(task: Task) -> None:
    if not task.kind.suite.has_replies:
        raise LongcodeError(f"{task.name} is scored by likelihood, which no reply holds. Run it with lm_eval.")


def available(samples: Iterable[Pending], make: Callable[[Pending], Made]) -> Iterator[Made]:
    """Yield what `make` gives for each sample whose source can be had, and warn of the others."""
    for pending in samples:
        try:
            yield make(pending)
        except SampleError as error:
            log.warning("%s is left out, and will lower coverage. %s", pending.id, error)


def tasks_of(given_ids: Iterable[str]) -> list[Task]:
    claimed = set(map(kind_of_id, given_ids))
    return [task for task in all_tasks().values() if (task.kind.name, task.official) in claimed]


def takes_own_ids(options: Options) -> bool:
    """Tell whether an id without its hash is plain: the user has named the dataset, and it is asked in its own way."""
    return options.dataset is not None and not condition({"options": vars(options)})


def unknown_id(given_id: str) -> LongcodeError:
    advice = "" if is_full_id(given_id) else "It does not tell its dataset, so name that, such as v1 or ladder1. "
    return LongcodeError(
        f"The id {given_id!r:.90} is unknown: none of the chosen samples has it. {advice}Keep each id as it was "
        "written, and give the options that its prompt was written with: the dataset, the lengths and the context."
    )


def _checked_options(given: Mapping[str, Any]) -> Options:
    if unknown := sorted(given.keys() - option_names()):
        raise LongcodeError(f"There is no option `{unknown[0]}`. The options are: {', '.join(option_names())}.")
    return Options.from_metadata(given)


def pending_samples(tasks: str | Iterable[str], limit: int | None, options: Mapping[str, Any]) -> list[Pending]:
    """Return the samples that a call from Python or Inspect asks for."""
    names = map(str, tasks) if isinstance(tasks, Iterable) and not isinstance(tasks, str) else [str(tasks)]
    contexts = pending_by_context(choose(expand_tasks(names), _checked_options(options), limit))
    return [pending for questions in contexts for pending in questions]


def judged_reply(given_id: str, reply: str, given_options: Mapping[str, Any]) -> Record:
    if not isinstance(reply, str):
        raise LongcodeError(f"The reply to {given_id} is {type(reply).__name__}. Give its text, as a string.")
    options = _checked_options(given_options)
    given_id, takes_own = str(given_id).strip(), takes_own_ids(options)
    # An agent's sample has an own id that does not tell its task.
    agents = [task for task in all_tasks().values() if takes_own and task.kind.suite.is_agent and not task.official]
    for task in tasks_of([given_id]) or agents:
        _check_has_reply(task)
        selection = select(task, options)
        if entry := _entries_by_id(selection, takes_own).get(given_id):
            return judge(replace(Record.of_sample(selection.dataset.load(entry), task.official), reply=reply))
    raise unknown_id(given_id)


@functools.lru_cache(maxsize=32)
def _entries_by_id(selection: Selection, takes_own: bool) -> dict[str, Entry]:
    full = id_maker(provenance(selection))
    entries = selection.dataset.entries(selection.task.kind.name)
    by_id = {full(entry.id): entry for entry in entries}
    return by_id | {entry.id: entry for entry in by_id.values() if takes_own}
