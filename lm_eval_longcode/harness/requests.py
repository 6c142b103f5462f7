"""The request type that our tasks emit, and the model's method that answers it."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CachingLM

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import Backend, open_backend
from lm_eval_longcode.backends.replicas import spread
from lm_eval_longcode.core.decoding import run_seed
from lm_eval_longcode.harness.closing import check_output_path
from lm_eval_longcode.harness.registration import given_arguments, variables_of
from lm_eval_longcode.results.diagnosis import check_any_fits
from lm_eval_longcode.runner.jobs import QUESTION_TOKENS, Job, totals
from lm_eval_longcode.runner.scheduling import run_jobs

log = logging.getLogger("lm_eval.longcode")
REQUEST_TYPE = "longcode_episodes"
SEED_ARGUMENTS = ("random_seed", "numpy_random_seed", "torch_random_seed", "fewshot_random_seed")


@dataclass
class EpisodeRequest(Instance):
    jobs: list[Job] = field(default_factory=list, repr=False)  # one for each draw; none for a task that is skipped
    facts: dict[str, Any] = field(default_factory=dict, repr=False)  # what the results record of its task


def check_run(task: str, setup: Setup, applies_chat_template: bool) -> None:
    """Refuse what cannot work, before any source is fetched or any task is run."""
    if output_path := getattr(variables_of("simple_evaluate").get("evaluation_tracker"), "output_path", None):
        check_output_path(output_path)
    if not setup.has_replies and (lm := variables_of("evaluate").get("lm")):
        with closing(_open(lm.lm if isinstance(lm, CachingLM) else lm)) as backend:
            backend.check_task(setup)
    if not setup.has_replies and applies_chat_template:
        log.warning("%s scores plain files, so --apply_chat_template does not apply to it.", task)


def _open(lm: LM) -> Backend:
    variables = variables_of("simple_evaluate")  # The harness gives the values of --seed to no model.
    return open_backend(
        lm, given_arguments(lm), run_seed([variables[name] for name in SEED_ARGUMENTS] if variables else None)
    )


def deal(jobs: Sequence[Job], processes: int) -> list[list[int]]:
    """Return each process's jobs, by their indices. A context's questions stay together, and the tokens are even."""
    parts = defaultdict(list)
    for index, job in enumerate(jobs):
        options = job.setup.options
        is_shared = not job.setup.has_tools and options.context == "full" and options.layout == "shared"
        parts[job.dataset.info.hash, is_shared, job.entry.context_id if is_shared else job.entry.id].append(index)
    sizes = {key: jobs[part[0]].tokens + QUESTION_TOKENS * (len(part) - 1) for key, part in parts.items()}
    ranks = spread(sizes, [0] * processes)
    return [sorted(index for key in parts if ranks[key] == rank for index in parts[key]) for rank in range(processes)]


def _run_episodes(lm: LM, requests: Sequence[EpisodeRequest]) -> list[str]:
    tasks = {request.task_name: (request.jobs[0], request.facts) for request in requests if request.jobs}
    jobs = [job for request in requests for job in request.jobs]
    if not jobs:
        return [""] * len(requests)
    # The model's own `cache_hook` may be left over from an earlier call.
    caching = variables_of("evaluate").get("lm")
    cache_file = Path(caching.cache_db) if isinstance(caching, CachingLM) else None
    if not cache_file and any(job.setup.options.max_cost is not None for job in jobs):
        log.warning("Without --use_cache, a run that stops at max_cost loses the replies that it paid for.")
    share = deal(jobs, lm.world_size)[lm.rank]
    with closing(_open(lm)) as backend:
        for first, _ in tasks.values():
            backend.check_task(first.setup)
        run_jobs([jobs[index] for index in share], backend, cache_file, progress=lm.rank == 0)
    if lm.world_size > 1:
        for of_rank in lm.gather_object([(index, jobs[index].record, jobs[index].tally) for index in share], 0) or ():
            for index, record, tally in of_rank:
                jobs[index].record, jobs[index].tally = record, tally
    if lm.rank != 0:
        return [""] * len(requests)
    check_any_fits([job.record for job in jobs], jobs[0].setup.options.context)
    for first, facts in tasks.values():
        of_task = [job for job in jobs if job.setup is first.setup]
        refused = {name: sent for job in of_task for reply in job.tally for name, sent in reply.refused.items()}
        facts.update(backend.task_facts(first.setup, refused))
        facts.update(totals(of_task))
    return [request.jobs[0].record.reply if request.jobs else "" for request in requests]


# `evaluate` calls the model's method that is named by the request type. This one gets the live backend
# and the requests of all our tasks at once, which a loop of several turns and shared contexts both need.
setattr(LM, REQUEST_TYPE, _run_episodes)
