"""Every private name and unpromised behaviour of lm-eval that we rely on, with checks that they are still there."""

from __future__ import annotations

import copy
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from lm_eval_longcode.errors import LongcodeError

Family = Literal["vllm", "hf", "litellm", "sglang-generate", "anthropic", "chat", "completions", "plain"]
SEED_ARGUMENTS = ("random_seed", "numpy_random_seed", "torch_random_seed", "fewshot_random_seed")
_API_DEFAULT_LENGTH = 2048
# Classes are known by name, since importing them would import torch and vLLM. Subclasses stand first.
_CLASSES: dict[Family, tuple[str, str]] = {
    "vllm": ("vllm_causallms", "VLLM"),
    "hf": ("huggingface", "HFLM"),
    "litellm": ("litellm_llms", "LiteLLMChatCompletion"),
    "sglang-generate": ("sglang_generate_API", "SGLANGGENERATEAPI"),
    "anthropic": ("anthropic_llms", "AnthropicChat"),
    "chat": ("openai_completions", "LocalChatCompletion"),
    "completions": ("openai_completions", "LocalCompletionsAPI"),
}
_API_NAMES = ("_concurrent", "_seed", "_eos_string", "_create_payload", "model_call", "max_retries", "timeout")
_MODEL_NAMES: dict[Family, tuple[str, ...]] = {
    "vllm": ("_config", "_model_generate", "modify_gen_kwargs", "model_args", "hf_chat_template", "enable_thinking"),
    "hf": ("_model_generate", "tok_batch_encode", "tok_decode", "batch_size_per_gpu", "chat_template_args"),
    "litellm": (*_API_NAMES, "_litellm"),
    "anthropic": _API_NAMES,
    "chat": _API_NAMES,
    "completions": _API_NAMES,
}


def unsupported(what: str) -> LongcodeError:
    return LongcodeError(
        f"lm-eval {version('lm_eval')} has changed something that lm-eval-longcode relies on ({what}). "
        "Upgrade lm-eval-longcode, or install lm-eval 0.4.13."
    )


def _require_names(owner: Any, names: Iterable[str]) -> None:
    for name in names:
        if not hasattr(owner, name):
            raise unsupported(f"{type(owner).__name__}.{name}")


def _require_code(function: Callable[..., Any], pattern: str, what: str) -> None:
    """Check a behaviour that has no name by the code that gives it."""
    try:
        source = inspect.getsource(function)
    except OSError:  # an install without sources
        return
    if not re.search(pattern, source, re.DOTALL):
        raise unsupported(what)


@functools.cache
def check_harness() -> None:
    """Check what every run relies on. Call it before a task is built."""
    from lm_eval import evaluator
    from lm_eval.api.instance import Instance

    if list(inspect.signature(Instance).parameters)[:5] != ["request_type", "doc", "arguments", "idx", "metadata"]:
        raise unsupported("the arguments of Instance")
    if not set(SEED_ARGUMENTS) <= set(inspect.signature(evaluator.simple_evaluate).parameters):
        raise unsupported("the seeds of simple_evaluate")
    _require_code(evaluator.evaluate, r"getattr\(lm, reqtype\)", "a request's type names the model's method")
    _require_code(evaluator.evaluate, r'\.process_results\(\s*doc\b.*"doc": doc\b', "docs are logged after scoring")


def add_metric(task: Any, key: str, aggregate: Callable[..., Any], higher_is_better: bool | None = None) -> None:
    """Give a `ConfigurableTask` a result key with its own aggregation. A standard error has no direction."""
    _require_names(task, ("_aggregation_list", "_higher_is_better"))
    task._aggregation_list[key] = aggregate
    if higher_is_better is not None:
        task._higher_is_better[key] = higher_is_better


def log_with_sample(doc: dict[str, Any], fields: Mapping[str, Any]) -> None:
    """Add fields to what --log_samples writes. Call it from `process_results`, after which the doc is logged."""
    doc.update(fields)


def run_seeds() -> tuple[int | None, ...] | None:
    """Return the four values of `--seed`, which reach no model. None outside `simple_evaluate`."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "simple_evaluate" and frame.f_globals["__name__"] == "lm_eval.evaluator":
            return tuple(frame.f_locals[name] for name in SEED_ARGUMENTS)
        frame = frame.f_back
    return None


def cache_file(lm: Any) -> Path | None:
    """Return this rank's --use_cache file, if there is one."""
    if not hasattr(lm, "cache_hook"):  # a model that does not call `LM.__init__`, and was given no cache
        return None
    _require_names(lm.cache_hook, ["dbdict"])
    if lm.cache_hook.dbdict is None:
        return None
    _require_names(lm.cache_hook.dbdict, ["filename"])
    return Path(lm.cache_hook.dbdict.filename)


def family_of(lm: Any) -> Family:
    """Tell which stock backend the model is or derives from, and check the names that its adapter uses."""
    classes = {cls.__name__: cls for cls in type(lm).__mro__}
    for family, (_, name) in _CLASSES.items():
        if name not in classes:
            continue
        _require_names(lm, _MODEL_NAMES.get(family, ()))
        if family in ("anthropic", "chat", "completions"):
            owner = next(cls for cls in classes.values() if "model_call" in vars(cls))
            if owner.__module__ != "lm_eval.models.api_models":
                return "plain"  # It does not post to `base_url` as we would.
        return family
    modules = {cls.__module__ for cls in classes.values()}
    for family in ("vllm", "hf", "completions"):
        module, name = _CLASSES[family]
        if f"lm_eval.models.{module}" in modules:
            raise unsupported(f"the class {name}")
    return "plain"


def api_concurrency(lm: Any) -> int:
    return max(1, int(lm._concurrent))


def api_seed(lm: Any) -> int:
    return int(lm._seed)


def api_max_length(lm: Any) -> int | None:
    """Return the `max_length` that the user gave, or None at the default. The harness keeps it less one."""
    from lm_eval.models.api_models import TemplateAPI

    _require_code(TemplateAPI.__init__, r"self\.max_length = max_length - 1\n", "an API's max_length")
    if inspect.signature(TemplateAPI.__init__).parameters["max_length"].default != _API_DEFAULT_LENGTH:
        raise unsupported("an API's default max_length")
    return None if lm.max_length + 1 == _API_DEFAULT_LENGTH else int(lm.max_length + 1)


def api_payload(lm: Any, prompt: Any, gen_kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return the body that the harness would post. It changes `gen_kwargs`."""
    eos = lm.eos_string if lm.tokenizer is not None else lm._eos_string  # The property warns without a tokenizer.
    return dict(lm._create_payload(prompt, generate=True, gen_kwargs=gen_kwargs, seed=lm._seed, eos=eos))


def has_default_timeout(lm: Any) -> bool:
    from lm_eval.models.api_models import TemplateAPI

    return bool(lm.timeout == inspect.signature(TemplateAPI.__init__).parameters["timeout"].default)


def _derives_from(lm: Any, name: str) -> bool:
    return any(cls.__name__ == name for cls in type(lm).__mro__)


def is_openai_chat(lm: Any) -> bool:
    return _derives_from(lm, "OpenAIChatCompletion")


def is_azure(lm: Any) -> bool:
    return _derives_from(lm, "AzureOpenaiChatCompletionsLM")


def with_azure_arguments(lm: Any, given: Mapping[str, Any]) -> Any:
    """Return a copy of the Azure backend with the arguments, such as `num_concurrent`, that its class discards."""
    from lm_eval.models.openai_completions import OpenAIChatCompletion

    fixed = copy.copy(lm)
    OpenAIChatCompletion.__init__(fixed, **{**given, "model": lm.model, "base_url": lm.base_url})
    return fixed


def litellm_module(lm: Any) -> Any:
    return lm._litellm


def published_config(lm: Any) -> Any:
    """Return the model's `transformers` configuration as its files have it, without the user's overrides."""
    return getattr(lm, "_config", None)


def vllm_generate(lm: Any, prompts: list[list[int]], sampling_params: list[Any]) -> list[Any]:
    return list(lm._model_generate(prompts, generate=True, sampling_params=sampling_params))


def wrap_hf_generate(lm: Any, wrapper: Callable[..., Any]) -> None:
    """Make `generate_until` call `wrapper(generate, context=..., attention_mask=..., **kwargs)` for each batch."""
    lm._model_generate = functools.partial(wrapper, lm._model_generate)


@functools.cache
def use_stderr(aggregate: Callable[..., Any], stderr: Callable[..., Any]) -> None:
    """Give an aggregation its standard error. The harness knows those of its own aggregations only."""
    from lm_eval import evaluator_utils

    _require_names(evaluator_utils, ["stderr_for_metric", "_compute_task_aggregations"])
    _require_code(evaluator_utils._compute_task_aggregations, r"stderr_for_metric\(\s*metric=", "standard errors")
    original = evaluator_utils.stderr_for_metric

    def stderr_for_metric(metric: Callable[..., Any], bootstrap_iters: int) -> Any:
        return stderr if metric is aggregate else original(metric, bootstrap_iters)

    evaluator_utils.stderr_for_metric = stderr_for_metric


def _caller_locals(module: str, function: str, depth: int = 10) -> Mapping[str, Any]:
    """Return the variables of one of the harness's functions, if it is among the nearest callers."""
    frame = inspect.currentframe()
    while frame and depth:
        if frame.f_code.co_name == function and frame.f_globals["__name__"] == module:
            return frame.f_locals
        frame, depth = frame.f_back, depth - 1
    return {}


@functools.cache
def edit_results(edit: Callable[[dict[str, Any]], None]) -> None:
    """Have `simple_evaluate` pass its results to `edit`, just before it returns them."""
    from lm_eval import evaluator

    _require_code(evaluator.simple_evaluate, r"add_tokenizer_info\(results, lm\)[^\n]*\s+return results", "the results")
    original = evaluator.add_tokenizer_info

    def add_tokenizer_info(results: dict[str, Any], lm: Any) -> None:
        original(results, lm)
        edit(results)

    evaluator.add_tokenizer_info = add_tokenizer_info


def has_our_tasks(results: Mapping[str, Any]) -> bool:
    return any("longcode" in (task.get("metadata") or {}) for task in results.get("configs", {}).values())


def evaluated_model() -> Any:
    """Return the model of the run that is calling, without the wrapper of --use_cache. None outside a run."""
    from lm_eval.api.model import CachingLM

    lm = _caller_locals("lm_eval.evaluator", "evaluate").get("lm")
    return lm.lm if isinstance(lm, CachingLM) else lm


def output_path() -> str | None:
    """Return the --output_path of the run that is calling, if it has one."""
    tracker = _caller_locals("lm_eval.evaluator", "simple_evaluate").get("evaluation_tracker")
    return getattr(tracker, "output_path", None)


def report_metrics(keys: Iterable[str]) -> None:
    """Give a process that has no sample of a task an empty list for each key. Call it from `apply_filters`.

    The first process looks up each of its own keys in what the others send.
    """
    _caller_locals("lm_eval.evaluator", "evaluate")["acc"]["raw_metrics"].update({(key, "none"): [] for key in keys})


def requested_tasks() -> Any:
    """Return the tasks that the harness is making a `TaskManager` for. None if someone else is making it."""
    config = _caller_locals("lm_eval.config.evaluate_config", "process_tasks").get("self")
    return getattr(config, "tasks", None) or _caller_locals("lm_eval.evaluator", "simple_evaluate").get("tasks")


def command_variables() -> Mapping[str, Any]:
    """Return the variables of the `lm_eval` command that is calling: its `cfg`, and later its `samples`."""
    return _caller_locals("lm_eval._cli.run", "_execute")
