"""Reads a task's YAML. Each of the harness's settings takes effect, is refused, or cannot matter."""

import functools
import inspect
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any, NamedTuple

import jinja2
import jinja2.meta
from lm_eval.api.registry import get_filter
from lm_eval.config.task import TaskConfig
from lm_eval.utils import env as harness_templates

from lm_eval_longcode.agent.setup import TEXT_FIELDS, Template
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.options import misspelt_options, near_misses, option_names
from lm_eval_longcode.core.sample import Entry
from lm_eval_longcode.errors import LongcodeError

log = logging.getLogger("lm_eval.longcode")

WITH_CODE = ("description", "doc_to_text", "process_docs", "filter_list", "process_results")
_SUPPORTED = (
    *("task", "task_alias", "tag", "dataset_name", "metadata", "generation_kwargs", "unsafe_code"),
    *("repeats", "metric_list", *WITH_CODE),
)
# Lines of our own files that say what happens without them. They change no condition, and no key of a cached reply.
_DEFAULTS = {"doc_to_text": "{{prompt}}", "generation_kwargs": {"temperature": 0, "until": [], "max_gen_toks": None}}
_HARMLESS = ("target_delimiter", "fewshot_delimiter")  # They only join few-shot examples, and there are none.
# Any other setting is refused unless it is empty, or has the value that describes what we do anyway.
_USUAL_VALUES = {"output_type": "generate_until", "test_split": "test"}
_ADVICE = {
    ("dataset_path", "dataset_kwargs", "custom_dataset"): "The option `dataset` chooses the data.",
    ("doc_to_target",): "A metric gets the reference reply, and `process_results` the gold too.",
    ("num_fewshot", "fewshot_config", "fewshot_split"): "An example would not fit beside the context.",
    ("gen_prefix", "use_prompt"): "`description` and `doc_to_text` change the prompt.",
}

_BUDGET_KEYS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
_API_BUDGET_KEYS = ("max_tokens", "max_completion_tokens")  # None leaves one of these out of a request
_REPLY_COUNT_KEYS = ("n", "best_of", "num_return_sequences")
_REFUSED_DECODING = {
    "truncate_prompt_tokens": "No prompt is ever truncated; the option `lengths` chooses shorter ones.",
    "echo": "The prompt would be scored as a part of the reply.",
    "tools": "The option `tool_protocol` chooses how the task's tools are offered.",
    "messages": "`description` and `doc_to_text` change the prompt.",
    "prompt": "`description` and `doc_to_text` change the prompt.",
}
# What engines and APIs commonly take. Any other key is passed on too, with a warning if it resembles one of these.
_DECODING_KEYS = (
    *("temperature", "do_sample", "top_p", "top_k", "min_p", "typical_p", "seed", "until", "stop", "stop_token_ids"),
    *("repetition_penalty", "repeat_penalty", "presence_penalty", "frequency_penalty", "length_penalty", "num_beams"),
    *("min_tokens", "min_new_tokens", "logit_bias", "logprobs", "top_logprobs", "stream", "stream_options"),
    *("reasoning", "reasoning_effort", "reasoning_format", "thinking", "think", "verbosity", "service_tier", "top_a"),
    *("chat_template_kwargs", "chat_template", "skip_special_tokens", "stop_sequences", "stop_strings", *_BUDGET_KEYS),
)


class Decoding(NamedTuple):
    budget: int | None  # replaces each sample's own
    settings: dict[str, Any]  # all the others


def without_defaults(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a task's config asks for. The harness leaves `class` in it."""
    return {key: value for key, value in config.items() if key != "class" and (key, value) not in _DEFAULTS.items()}


def check_config(config: Mapping[str, Any]) -> None:
    """Refuse, by name, each setting that would have no effect."""
    task, known = config.get("task"), {field.name for field in fields(TaskConfig)}
    for key, value in config.items():
        if key in option_names():
            raise LongcodeError(f"{task} has `{key}` at the top of its YAML. Move it under `metadata:`.")
        if key not in known:
            raise LongcodeError(f"{task} has the unknown setting `{key}`. Remove it from the YAML.")
        if value and key not in _SUPPORTED + _HARMLESS and value != _USUAL_VALUES.get(key):
            advice = "".join(f" {text}" for keys, text in _ADVICE.items() if key in keys)
            raise LongcodeError(f"{task} does not take `{key}`. Remove it from the YAML.{advice}")
    repeats = config.get("repeats")
    if repeats is not None and (type(repeats) is not int or repeats < 1):
        raise LongcodeError(f"Wrong repeats {repeats!r} in {task}. Give a whole number, 1 or more.")
    for key in ("process_docs", "process_results"):
        if config.get(key) is not None and not callable(config[key]):
            raise LongcodeError(f"`{key}` of {task} is no function. Write `{key}: !function module.name`.")
    _check_filters(task, config.get("filter_list") or [])


def _check_filters(task: Any, filter_list: Any) -> None:
    """The harness makes a filter only after the run, when a wrong one costs all the replies."""
    try:
        for pipeline in filter_list:
            if not pipeline["name"] or "," in pipeline["name"]:
                raise ValueError("a name must be a text without commas")
            for step in pipeline["filter"]:
                get_filter(step["function"])(**{key: value for key, value in step.items() if key != "function"})
    except Exception as error:  # the user's own code
        raise LongcodeError(
            f"Wrong `filter_list` in {task}: {error!r:.200}. Each entry has a `name`, and under `filter` a list of "
            "steps such as `{function: regex, regex_pattern: ...}`."
        ) from error


def warn_of_ignored_options(metadata: Mapping[str, Any]) -> None:
    """The harness mixes --model_args into the metadata, so this sees both."""
    for key, meant in misspelt_options(metadata).items():
        log.warning("The option `%s` is ignored. Did you mean `%s`?", key, meant)
    for key in ("temperature", "top_p", "max_gen_toks", "reasoning_effort"):
        if key in metadata:
            log.warning("Long-code tasks ignore `%s` in --model_args and --metadata. Give it in --gen_kwargs.", key)


def sort_samples(task: str, chosen: Any, total: int) -> None:
    """Sort the list of --samples in place. The harness runs them in order, and numbers them by the list."""
    if not chosen or not all(isinstance(index, Integral) and 0 <= int(index) < total for index in chosen):
        raise LongcodeError(f"Wrong --samples for {task}. Give a list of one or more numbers from 0 to {total - 1}.")
    if isinstance(chosen, list):
        chosen[:] = sorted(set(chosen))
    elif list(chosen) != sorted(set(chosen)):
        raise LongcodeError(f"The samples of {task} are not in order. Give them as a list.")


def read_decoding(generation_kwargs: Mapping[str, Any]) -> Decoding:
    settings = dict(generation_kwargs)
    if settings.get("reasoning_effort", "") is None:  # The harness reads the word `none` as Python's None.
        settings["reasoning_effort"] = "none"
    for key, meant in near_misses(settings, _DECODING_KEYS).items():
        log.warning("gen_kwargs has `%s`, which the model may ignore. Did you mean `%s`?", key, meant)
    for key in sorted(settings.keys() & set(option_names()) - {"chat_template"}):
        log.warning("gen_kwargs has the option `%s`, which has no effect there. Give it in --metadata.", key)
    for key, value in settings.items():
        if key in _REPLY_COUNT_KEYS and value not in (None, 1):
            raise LongcodeError(
                f"gen_kwargs has `{key}={value}`, but only one reply to a request is read. Remove it, and put "
                f"`repeats: {value}` in the task's YAML for several draws."
            )
        if key in _REFUSED_DECODING and value:
            raise LongcodeError(f"Long-code tasks do not take `{key}` in gen_kwargs. {_REFUSED_DECODING[key]}")
    budgets = {}
    for key in _BUDGET_KEYS:
        if settings.get(key) is not None:
            budgets[key] = str(settings.pop(key))
        elif key not in _API_BUDGET_KEYS:
            settings.pop(key, None)
    for key, value in budgets.items():
        if not value.isdecimal() or int(value) < 1:
            raise LongcodeError(f"Wrong {key} {value!r}. Give a whole number, 1 or more, as max_gen_toks.")
    if len(set(budgets.values())) > 1:
        given = " and ".join(f"{key}={value}" for key, value in budgets.items())
        raise LongcodeError(f"gen_kwargs has two reply budgets, {given}. Give only max_gen_toks.")
    return Decoding(next(map(int, budgets.values()), None), settings)


def read_template(key: str, value: Any, added_fields: Iterable[str]) -> Template | None:
    """Make a function of `description` or `doc_to_text`: a function, a Jinja template, or a field's name."""
    if value is None or value == "":
        return None
    names = [*TEXT_FIELDS, *(field.name for field in fields(Entry)), *added_fields]
    if callable(value):
        return functools.partial(_render, key, value, names)
    if not isinstance(value, str):
        raise LongcodeError(f"Wrong {key} {value!r}. Give a Jinja template or a !function.")
    source = f"{{{{ {value} }}}}" if key == "doc_to_text" and value in names else value
    try:
        used = jinja2.meta.find_undeclared_variables(harness_templates.parse(source))
        template = harness_templates.from_string(source)
    except jinja2.TemplateError as error:
        raise LongcodeError(f"`{key}` is no valid Jinja template ({error}). Correct it in the YAML.") from None
    if unknown := sorted(used - set(names)):
        raise LongcodeError(f"`{key}` uses `{unknown[0]}`, which a sample does not have. It has: {', '.join(names)}.")
    if key == "doc_to_text" and not used:
        raise LongcodeError(
            f"`doc_to_text` would send the same text for every sample. Use some of: {', '.join(names)}."
        )
    return functools.partial(_render, key, template.render, names)


def _render(key: str, render: Callable[[dict[str, Any]], Any], names: list[str], doc: dict[str, Any]) -> str:
    try:
        text = render(dict(doc))
    except Exception as error:  # the user's own code
        raise LongcodeError(
            f"`{key}` failed on {doc['id']} with {error!r}. A sample has: {', '.join(names)}."
        ) from error
    if not isinstance(text, str) or (key == "doc_to_text" and not text.strip()):
        raise LongcodeError(f"`{key}` gave {text!r:.60} for {doc['id']}. It must return the text to send.")
    return text


def recorded_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the results say of the settings that the user changed."""
    keys = ("description", "doc_to_text", "process_docs", "filter_list")
    settings: dict[str, Any] = {key: as_text(config[key]) for key in keys if config.get(key)}
    if (config.get("repeats") or 1) > 1:
        settings["repeats"] = config["repeats"]
    return settings


def as_text(value: Any) -> str:
    found = described(value)
    return found if isinstance(found, str) else json.dumps(found, default=str)


def described(value: Any) -> Any:
    """Return a setting with each function as its source. What one takes from outside may be a key, so it is hashed."""
    if isinstance(value, Mapping):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list):
        return [described(item) for item in value]
    if not callable(value):
        return value
    if isinstance(value, functools.partial):
        source, outside = described(value.func), {"args": value.args, **value.keywords}
    else:
        is_named = inspect.isroutine(value) or inspect.isclass(value)
        try:
            source = inspect.getsource(value if is_named else type(value))
        except (TypeError, OSError):
            source = f"{getattr(value, '__qualname__', type(value).__qualname__)}\n"
        used = inspect.getclosurevars(value) if inspect.isfunction(value) else None
        outside = {**used.globals, **used.nonlocals} if used else getattr(value, "__dict__", {})
    # Other objects are passed over, since their text may hold an address, which would make each run a new condition.
    plain = json.dumps(dict(outside), skipkeys=True, default=lambda _: None)
    values = sorted((name, item) for name, item in json.loads(plain).items() if item is not None)
    return f"{source}# with the values {text_hash(json.dumps(values))}\n" if values else source
