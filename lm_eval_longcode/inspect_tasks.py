"""The one-turn tasks and their groups for Inspect: `inspect eval lm_eval_longcode/codeladder -T subset=quick`."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import anyio
import inspect_ai
from inspect_ai import dataset, model, scorer, solver, util

from lm_eval_longcode import score_reply
from lm_eval_longcode.backends.api import trials
from lm_eval_longcode.backends.api.chat import is_hosted
from lm_eval_longcode.backends.api.prompt_cache import is_new_gpt
from lm_eval_longcode.backends.api.responses import read_stored
from lm_eval_longcode.batch.prompts import pending_samples
from lm_eval_longcode.batch.replies import read_plain
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.runner.sanity import FAILED_CONTEXTS, EarlyStops
from lm_eval_longcode.suites.tasks import all_tasks

log = logging.getLogger("lm_eval.longcode")
_UNSCORED = ("model_length", "content_filter")  # As in a run of lm_eval, these are not the model's faults.


class _Run:
    """Asks a task's samples. It is also the task's `EarlyStopping`, through which Inspect lets it end the run."""

    def __init__(self, jobs: Mapping[str, Job]) -> None:
        self._all_jobs = jobs

    async def start_task(self, task: Any, samples: list[dataset.Sample], epochs: int) -> str:
        config = model.get_model().config
        thinks = config.reasoning_tokens or config.effort or config.reasoning_effort not in (None, "none")
        # Where the user asks for thinking, Inspect knows what room each provider needs for it.
        self._sets_budget = not (config.max_tokens or thinks)
        self._jobs = {str(sample.id): self._all_jobs[str(sample.id)] for sample in samples}
        if not self._sets_budget:
            budget = config.max_tokens or sys.maxsize
            self._jobs = {key: replace(job, setup=replace(job.setup, budget=budget)) for key, job in self._jobs.items()}
        self._questions = Counter(job.entry.context_id for job in [*self._jobs.values()] * epochs)
        self._stops = EarlyStops([*self._jobs.values()] * epochs, log.warning)
        self._first_request: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._read_contexts: set[str] = set()
        self._replies: dict[tuple[str, int], Reply] = {}
        self._failed_contexts: list[str] = []  # one for each error
        self._has_answer = False
        self._opens_reasoning: bool | None = None
        self._trying_reasoning = anyio.Lock()
        return "longcode"

    async def ask(self, state: solver.TaskState, generate: solver.Generate) -> None:
        job = self._jobs[str(state.sample_id)]
        context = job.entry.context_id
        request = job.request(job.start())  # The prompts of a whole suite would take gigabytes, so each is made now.
        is_shared = request.group is not None and self._questions[context] > 1
        state.user_prompt.content = _content(request, state.model, is_shared)
        # A provider's cache holds a context only once a reply to it has begun.
        if is_shared:
            async with self._first_request[context]:
                if context not in self._read_contexts:
                    if not (await self._send(state, generate, request)).failure:
                        self._read_contexts.add(context)
                    return
        await self._send(state, generate, request)

    async def _send(self, state: solver.TaskState, generate: solver.Generate, request: Request) -> Reply:
        """Leave the verdict where Inspect's logs show it: as the output's stop reason, or as the sample's error."""
        try:
            await generate(state, **({"max_tokens": request.max_tokens} if self._sets_budget else {}))
            reply = _reply_of(state.output, request)
            if trials.may_be_draft(reply) and not is_hosted(state.model.name) and await self._template_opens(request):
                reply = trials.as_draft(reply)
                state.output.completion = reply.text
        except util.LimitExceededError:
            raise
        except Exception as error:  # Each provider has errors of its own.
            cause = error.__cause__ or error
            body = {"error": getattr(cause, "body", None) or str(cause)}
            reply = read_stored(getattr(cause, "status_code", None) or 500, body, request, None)
            state.output = model.ModelOutput.from_content(str(state.model), "", "max_tokens")
        self._replies[str(state.sample_id), state.epoch] = reply
        if _is_error(reply):
            state.output = model.ModelOutput(error=reply.detail)
            raise SampleError(reply.detail)
        if reply.failure:
            state.output.error = reply.detail
            state.output.choices[0].stop_reason = "content_filter" if reply.filtered else "model_length"
        return reply

    async def _template_opens(self, request: Request) -> bool:
        """Tell, by a trial as in a live run, whether the server's chat template opens the reasoning."""
        async with self._trying_reasoning:
            if self._opens_reasoning is None:
                question = trials.easy_question(request)
                config = model.GenerateConfig(max_tokens=question.max_tokens)
                trial = await model.get_model().generate(question.messages[0]["content"] or "", config=config)
                self._opens_reasoning = trials.closes_unopened_reasoning(trial.completion)
        return self._opens_reasoning

    async def complete_sample(self, id: str | int, epoch: int, scores: Any) -> None:
        job, reply = self._jobs[str(id)], self._replies.pop((str(id), epoch), None)
        self._stops.see(job, reply)
        self._has_answer |= reply is not None and not _is_error(reply)
        if reply and not self._has_answer:
            self._failed_contexts.append(job.entry.context_id)
            if len(set(self._failed_contexts)) >= FAILED_CONTEXTS or len(self._failed_contexts) == len(self._jobs):
                raise LongcodeError(f"Every request to the model fails. Fix this and rerun: {reply.detail}")

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        return None

    async def complete_task(self) -> dict[str, Any]:
        return {}


def _content(request: Request, name: model.ModelName, is_shared: bool) -> str | list[model.Content]:
    """End a cached part after the context, for the providers that take that. Others would change the joined text."""
    text = request.messages[-1]["content"] or ""
    takes_breakpoint = name.api == "anthropic" or (name.api == "openai" and is_new_gpt(name.name))
    if not (takes_breakpoint and is_shared and request.options.prompt_cache != "off"):
        return text
    end = len(text) - request.unshared
    return [model.ContentText(text=text[:end], cache_breakpoint=True), model.ContentText(text=text[end:])]


def _reply_of(output: model.ModelOutput, request: Request) -> Reply:
    if output.stop_reason == "model_length":
        return Reply(failure="too_long", detail=output.completion)
    usage = output.usage or model.ModelUsage()
    prompt = usage.input_tokens + (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    line = {
        "reply": output.completion,
        "finish_reason": None if output.stop_reason == "unknown" else output.stop_reason,
        "usage": {"prompt_tokens": prompt, "completion_tokens": usage.output_tokens},
    }
    return read_plain(line, request, None)


def _is_error(reply: Reply) -> bool:
    return reply.failure == "error" and not reply.filtered


def _is_answered(state: solver.TaskState) -> bool:
    return not state.output.empty and state.output.stop_reason not in _UNSCORED


@solver.solver
def ask(run: _Run) -> solver.Solver:
    async def solve(state: solver.TaskState, generate: solver.Generate) -> solver.TaskState:
        await run.ask(state, generate)
        return state

    return solve


@scorer.scorer(metrics=[scorer.grouped(scorer.mean(), "task", all="groups")])
def longcode(options: Mapping[str, Any]) -> scorer.Scorer:
    async def score(state: solver.TaskState, target: scorer.Target) -> scorer.Score:
        if not _is_answered(state):
            return scorer.Score.unscored(explanation=state.output.error)
        scores = score_reply(str(state.sample_id), state.output.completion, **options)
        return scorer.Score(value=scores["score"], answer=state.output.completion, metadata=scores)

    return score


@scorer.scorer(metrics=[scorer.grouped(scorer.mean(), "task", all="groups")])
def coverage() -> scorer.Scorer:
    async def score(state: solver.TaskState, target: scorer.Target) -> scorer.Score:
        return scorer.Score(value=float(_is_answered(state)))

    return score


def _register(name: str) -> None:
    @inspect_ai.task(name=name)
    def make_task(limit: int | None = None, **kwargs: Any) -> inspect_ai.Task:
        samples = pending_samples(name, limit, kwargs)
        rows = [
            dataset.Sample(input=given_id, id=given_id, metadata={"task": task, **asdict(job.entry)})
            for given_id, task, job in samples
        ]
        run, info = _Run({pending.id: pending.job for pending in samples}), samples[0].job.dataset.info
        return inspect_ai.Task(
            dataset=dataset.MemoryDataset(rows, name=info.name),
            solver=ask(run),
            scorer=[longcode(kwargs), coverage()],
            config=model.GenerateConfig(temperature=0),
            fail_on_error=False,
            score_on_error=True,
            early_stopping=run,
            metadata={"dataset_hash": info.hash},
        )


for _task in all_tasks().values():
    if _task.kind.suite.has_replies and not _task.kind.suite.is_agent:
        _register(_task.name)
        _register(_task.group)
