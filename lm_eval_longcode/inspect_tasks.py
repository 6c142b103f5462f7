"""The one-turn tasks and their groups for Inspect: `inspect eval lm_eval_longcode/codeladder -T subset=quick`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import inspect_ai
from inspect_ai import dataset, model, scorer, solver

from lm_eval_longcode import score_reply
from lm_eval_longcode.batch.api import pending_samples
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.runner.prompt_cache import is_new_gpt
from lm_eval_longcode.suites.tasks import all_tasks

_UNSCORED = ("model_length", "content_filter")  # As in a run of lm_eval, these are not the model's faults.


@solver.solver
def ask(task: str, limit: int | None, options: Mapping[str, Any]) -> solver.Solver:
    """Make each prompt when its turn comes: those of a whole suite would take gigabytes."""
    samples = {pending.id: pending for pending in pending_samples(task, limit, options)}
    contexts = Counter(pending.job.entry.context_id for pending in samples.values())

    async def solve(state: solver.TaskState, generate: solver.Generate) -> solver.TaskState:
        pending = samples[str(state.sample_id)]
        request = pending.request()
        is_shared = contexts[pending.job.entry.context_id] > 1
        state.user_prompt.content = _content(request, state.model, is_shared)
        return await generate(state, max_tokens=model.get_model().config.max_tokens or request.max_tokens)

    return solve


def _content(request: Request, name: model.ModelName, is_shared: bool) -> str | list[model.Content]:
    """End a cached part after the context, for the providers that take that. Others would change the joined text."""
    text = request.messages[-1]["content"] or ""
    takes_breakpoint = name.api == "anthropic" or (name.api == "openai" and is_new_gpt(name.name))
    if not (takes_breakpoint and is_shared and request.group and request.options.prompt_cache != "off"):
        return text
    end = len(text) - request.unshared
    return [model.ContentText(text=text[:end], cache_breakpoint=True), model.ContentText(text=text[end:])]


@scorer.scorer(metrics=[scorer.grouped(scorer.mean(), "task", all="groups")])
def longcode(options: Mapping[str, Any]) -> scorer.Scorer:
    async def score(state: solver.TaskState, target: scorer.Target) -> scorer.Score:
        if state.output.stop_reason in _UNSCORED:
            return scorer.Score.unscored(explanation=state.output.stop_reason)
        scores = score_reply(str(state.sample_id), state.output.completion, **options)
        return scorer.Score(value=scores["score"], answer=state.output.completion, metadata=scores)

    return score


def _register(name: str) -> None:
    @inspect_ai.task(name=name)
    def make_task(limit: int | None = None, **kwargs: Any) -> inspect_ai.Task:
        samples = pending_samples(name, limit, kwargs)
        rows = [
            dataset.Sample(input=given_id, id=given_id, metadata={"task": task, **asdict(job.entry)})
            for given_id, task, job in samples
        ]
        info = samples[0].job.dataset.info
        return inspect_ai.Task(
            dataset=dataset.MemoryDataset(rows, name=info.name),
            solver=ask(name, limit, kwargs),
            scorer=longcode(kwargs),
            config=model.GenerateConfig(temperature=0),
            metadata={"dataset_hash": info.hash},
        )


for _task in all_tasks().values():
    if not _task.kind.suite.is_agent and not _task.kind.suite.is_likelihood:
        _register(_task.name)
        _register(_task.group)
