"""Evaluates a `transformers` model in memory, such as one that is being trained. It needs the extra `hf`."""

from __future__ import annotations

import contextlib
import functools
import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy
import torch
from accelerate.utils import extract_model_from_parallel
from lm_eval.api.model import TemplateLM
from lm_eval.models.huggingface import HFLM
from lm_eval.models.utils_hf import get_dtype
from transformers import TrainerCallback

from lm_eval_longcode.backends.hf import HfBackend
from lm_eval_longcode.core.decoding import DEFAULT_SEED
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.core.options import Options, option_names
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness.requests import deal
from lm_eval_longcode.harness.settings import read_decoding
from lm_eval_longcode.results.estimates import table_row
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.runner.scheduling import run_jobs
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.tasks import all_groups, expand_tasks

__all__ = ["LongcodeCallback", "evaluate_model"]
_MODEL_ARGUMENTS = ("max_length", "add_bos_token", "think_end_token", "enable_thinking", "mixed_precision_dtype")


def evaluate_model(
    model: Any, tokenizer: Any, tasks: str | Sequence[str], limit: int | None = None, **options: Any
) -> dict[str, float]:
    """Return the results of tasks or groups, under keys such as `codereach/gain` and `codereach/gain_stderr`.

    `limit` takes the first samples of each task. `options` are those of `--metadata`, `gen_kwargs`, and these of
    `--model_args`: `max_length`, `add_bos_token`, `think_end_token`, `enable_thinking` and `mixed_precision_dtype`.
    The model and all random generators are left as they were. Later calls with the same tokenizer reuse the data.
    """
    evaluation = _evaluation(tokenizer, tasks, limit, options)
    return evaluation.results(evaluation.run(model, options))


class LongcodeCallback(TrainerCallback):
    """Logs what `evaluate_model` gives: `trainer.add_callback(LongcodeCallback(trainer, "codereach", limit=6))`.

    It runs `every` so many steps, or else whenever the trainer evaluates or saves; and after the last step. Under DDP
    the processes share the work.
    """

    def __init__(
        self,
        trainer: Any,
        tasks: str | Sequence[str],
        limit: int | None = None,
        *,
        every: int | None = None,
        tokenizer: Any = None,
        **options: Any,
    ) -> None:
        tokenizer = tokenizer or getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        if tokenizer is None:
            raise LongcodeError("The trainer has no `processing_class`. Give LongcodeCallback the `tokenizer`.")
        if every is not None and (type(every) is not int or every < 1):
            raise LongcodeError(f"Wrong every {every!r}. Give a whole number of steps, 1 or more.")
        precision = torch.bfloat16 if trainer.args.bf16 else torch.float16 if trainer.args.fp16 else None
        self._trainer, self._every, self._options = trainer, every, {"mixed_precision_dtype": precision} | options
        self._evaluation = _evaluation(tokenizer, tasks, limit, options)  # A mistake shows before the first step.
        self._last_step: int | None = None

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        is_due = state.global_step % self._every == 0 if self._every else control.should_evaluate or control.should_save
        if is_due or control.should_training_stop:
            self._log(state, control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if not self._every and (control.should_evaluate or control.should_save):
            self._log(state, control)

    def _log(self, state: Any, control: Any) -> None:
        if state.global_step == self._last_step:
            return
        self._last_step, trainer = state.global_step, self._trainer
        if isinstance(trainer.model_wrapped, torch.nn.parallel.DistributedDataParallel):
            shares: list[Any] = [None] * trainer.args.world_size
            own = self._evaluation.run(trainer.model, self._options, trainer.args.process_index, len(shares))
            torch.distributed.all_gather_object(shares, own)
        else:  # Where the weights are split over processes, each must take part in every pass.
            shares = [self._evaluation.run(trainer.model, self._options)]
        should_log = control.should_log
        trainer.log(self._evaluation.results([pair for share in shares for pair in share]))
        control.should_log = should_log  # Logging clears it, and this step's loss would be lost.


def _evaluation(tokenizer: Any, tasks: str | Sequence[str], limit: int | None, given: Mapping[str, Any]) -> _Evaluation:
    if unknown := sorted(given.keys() - {*option_names(), *_MODEL_ARGUMENTS, "gen_kwargs"}):
        raise LongcodeError(f"Unknown option `{unknown[0]}`. docs/training.md lists the options.")
    # A young model's replies may look broken, which must not end its training.
    options = Options.from_metadata({"sanity_checks": "warn", **given})
    names = (tasks,) if isinstance(tasks, str) else tuple(tasks)
    wording = (len(tokenizer), str(tokenizer.chat_template), given.get("add_bos_token"), given.get("enable_thinking"))
    return _shared_evaluation(tokenizer, names, limit, options, json.dumps(given.get("gen_kwargs") or {}), wording)


@functools.lru_cache(maxsize=8)
def _shared_evaluation(
    tokenizer: Any, tasks: Sequence[str], limit: int | None, options: Options, gen_kwargs: str, wording: object
) -> _Evaluation:
    """`wording` is all else that decides the tokens."""
    with _generators_kept():
        return _Evaluation(tokenizer, tasks, limit, options, json.loads(gen_kwargs))


class _Evaluation:
    """The samples and their tokens, which serve every call. It holds no model."""

    def __init__(
        self, tokenizer: Any, tasks: Sequence[str], limit: int | None, options: Options, gen_kwargs: Mapping[str, Any]
    ) -> None:
        budget, decoding = read_decoding(gen_kwargs)
        self._tokenizer = tokenizer
        self._tokens: dict[object, Any] = {}
        self._tasks = [t.set_up(budget=budget, decoding=decoding) for t in choose(expand_tasks(tasks), options, limit)]
        self._keys = {task.name: task.selection.result_keys() for task in self._tasks}
        self._datasets: dict[str, Any] = {}
        for task in self._tasks:
            dataset = task.selection.dataset
            dataset.fetch(task.entries)
            self._datasets[task.name] = SimpleNamespace(info=dataset.info, load=functools.cache(dataset.load))

    def run(self, model: Any, options: Mapping[str, Any], rank: int = 0, ranks: int = 1) -> list[tuple[str, Record]]:
        """Return the task and the judged record of each sample of this rank's contexts."""
        names = {Job(self._datasets[t.name], entry, t.setup): t.name for t in self._tasks for entry in t.entries}
        every_job = list(names)
        jobs = [every_job[index] for index in deal(every_job, ranks)[rank]]
        with _generators_kept():
            lm = _LiveModel(extract_model_from_parallel(model, keep_torch_compile=False), self._tokenizer, options)
            with contextlib.closing(_KeptTokens(lm, self._tokens)) as backend:
                for task in self._tasks:
                    backend.check_task(task.setup)
                run_jobs(jobs, backend, progress=False)
            return [(names[job], judge(job.record)) for job in jobs]

    def results(self, judged: Sequence[tuple[str, Record]]) -> dict[str, float]:
        records = {task: [record for name, record in judged if name == task] for task in self._keys}
        rows = {task: [task] for task in records}
        rows |= {group: [task.name for task in expand_tasks([group])] for group in all_groups()}
        return {
            f"{name}/{key.removesuffix(',none')}": value
            for name, tasks in rows.items()
            if records.keys() >= set(tasks)
            for key, value in table_row({task: records[task] for task in tasks}, self._keys[tasks[0]]).items()
            if not isinstance(value, str)
        }


class _KeptTokens(HfBackend):
    """A backend that tokenizes each text once. An episode's later turns differ from call to call."""

    def __init__(self, lm: Any, tokens: dict[object, Any]) -> None:
        super().__init__(lm, {}, DEFAULT_SEED)
        self._tokens = tokens

    def _once(self, request: Request, tokenize: Callable[[Request], Any]) -> Any:
        key = (*(message["content"] for message in request.messages), request.continuation, request.targets)
        if key not in self._tokens:
            self._tokens[key] = tokenize(request)
        return self._tokens[key]

    def _tokenize(self, request: Request) -> Any:
        return self._once(request, super()._tokenize)

    def _prompt(self, request: Request) -> Any:
        is_later_turn = any(message["role"] == "assistant" for message in request.messages)
        return super()._prompt(request) if is_later_turn else self._once(request, super()._prompt)


class _LiveModel(HFLM):
    """`HFLM`'s own constructor would put the model in evaluation mode, tie its weights, and change its tokenizer."""

    def __init__(self, model: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        TemplateLM.__init__(self)
        self._model, self._config, self._device, self.tokenizer = model, model.config, model.device, tokenizer
        self.backend = "seq2seq" if model.config.is_encoder_decoder else "causal"
        self.batch_size_per_gpu, self.custom_prefix_token_id = 1, None
        self._max_length, self.add_bos_token = options.get("max_length"), options.get("add_bos_token")
        self.think_end_token, self.enable_thinking = options.get("think_end_token"), options.get("enable_thinking")
        self.mixed_precision_dtype = get_dtype(options.get("mixed_precision_dtype"))


@contextlib.contextmanager
def _generators_kept() -> Iterator[None]:
    """The backend keeps torch's. A retry's wait, or a user's retriever, may draw from these."""
    python_state, numpy_state = random.getstate(), numpy.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)
