"""What stands behind `lm_eval_longcode.samples` and `score_reply`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lm_eval_longcode.batch.prompts import Pending, all_pending, task_of, unknown_id
from lm_eval_longcode.core.options import Options, option_names
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.tasks import Task, expand_tasks


def checked_options(given: Mapping[str, Any]) -> Options:
    if unknown := sorted(given.keys() - option_names()):
        raise LongcodeError(f"There is no option `{unknown[0]}`. The options are: {', '.join(option_names())}.")
    return Options.from_metadata(given)


def pending_samples(tasks: str, limit: int | None, options: Mapping[str, Any]) -> list[Pending]:
    if limit is not None and (type(limit) is not int or limit < 1):
        raise LongcodeError(f"Wrong limit {limit!r}. Give a whole number, 1 or more.")
    return all_pending(choose(expand_tasks([tasks]), checked_options(options), limit))


def judged_reply(given_id: str, reply: str, options: Mapping[str, Any]) -> Record:
    if not isinstance(reply, str):
        raise LongcodeError(f"The reply to {given_id} is {type(reply).__name__}. Give its text, as a string.")
    everything = replace(checked_options(options), lengths=tuple(WINDOWS), subset="full", repos=None, languages=None)
    job = _jobs_by_id(task_of(str(given_id)), everything).get(given_id)
    if job is None:
        raise unknown_id(given_id)
    return judge(replace(Record.of_sample(job.dataset.load(job.entry), job.setup.official), reply=reply))


@functools.lru_cache(maxsize=32)
def _jobs_by_id(task: Task, options: Options) -> dict[str, Job]:
    return {pending.id: pending.job for pending in all_pending(choose([task], options))}
