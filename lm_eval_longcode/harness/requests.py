"""The request type that our tasks emit, and the model's method that answers it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.harness import closing, compat, saving
from lm_eval_longcode.results.diagnosis import check_any_fits
from lm_eval_longcode.runner.jobs import Job, total
from lm_eval_longcode.runner.scheduling import run_jobs
from lm_eval_longcode.scoring.replies import final_text
from lm_eval_longcode.suites.judging import judge

REQUEST_TYPE = "longcode_episodes"


class TaskRun(NamedTuple):
    """What the requests of one task share."""

    setup: Setup
    facts: dict[str, Any]  # what the results record of the task
    predict_only: bool
    is_likelihood: bool


class EpisodeRequest(Instance):
    jobs: list[Job]  # one for each of the sample's draws; none in a process that has no sample of the task
    run: TaskRun
    record: Record  # once its jobs have run

    @classmethod
    def of(cls, doc: dict[str, Any], key: str, metadata: Any, jobs: list[Job], run: TaskRun) -> EpisodeRequest:
        request = cls(REQUEST_TYPE, doc, (key,), 0, metadata)
        request.jobs = jobs
        request.run = run
        return request

    def conclude(self) -> None:
        """Make one record of the draws."""
        draws = [job.record for job in self.jobs]
        if self.run.predict_only:
            draws = [_unparsed_if_empty(draw) for draw in draws]
        record = replace(draws[0], other_draws=draws[1:])
        self.record = record if self.run.predict_only else judge(record)


def _unparsed_if_empty(record: Record) -> Record:
    if record.status == "ok" and not record.probes and not final_text(record.reply).strip():
        return replace(record, status="unparsed")
    return record


def _run_episodes(lm: LM, requests: Sequence[EpisodeRequest]) -> list[str]:
    compat.check_harness()
    if lm.rank == 0:
        saving.check_output_path(compat.output_path())
    backend = open_backend(lm)
    tasks = {request.task_name: request.run for request in requests}
    for task in tasks.values():
        if task.is_likelihood:
            backend.check_likelihood(task.setup)
        else:
            backend.check(task.setup)
    cache_file = compat.cache_file(lm)
    if not cache_file and any(task.setup.options.max_cost is not None for task in tasks.values()):
        backend.warn("Without --use_cache, a run that stops at max_cost loses the replies that it paid for.")
    try:
        run_jobs([job for request in requests for job in request.jobs], backend, cache_file, progress=lm.rank == 0)
    finally:
        backend.close()

    samples = []
    for request in requests:
        if request.jobs:
            request.conclude()
            samples.append((request.task_name, request.record, total(job.tally for job in request.jobs)))
    if lm.world_size > 1:
        samples = [sample for of_rank in lm.gather_object(samples, dst=0) or () for sample in of_rank]
    if lm.rank == 0:
        closing.RECORDS.clear()
        for name, task in tasks.items():
            tally = total(tally for of, _, tally in samples if of == name)
            facts = backend.likelihood_facts() if task.is_likelihood else backend.facts(task.setup, tally.refused)
            task.facts.update(facts | tally.facts(has_prices=task.setup.options.price is not None))
            closing.RECORDS[name] = [record for of, record, _ in samples if of == name]
        check_any_fits((record for _, record, _ in samples), task.setup.options.context)
    return [request.jobs[0].record.reply if request.jobs else "" for request in requests]


# `evaluate` calls the model's method that is named by the request type. This one gets the live backend
# and the requests of all our tasks at once, which a loop of several turns and shared contexts both need.
setattr(LM, REQUEST_TYPE, _run_episodes)
