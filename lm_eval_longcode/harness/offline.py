"""What the commands take from the harness without running it: a user's own tasks, and the bodies of requests."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from lm_eval._cli.utils import key_val_to_dict
from lm_eval.api.registry import get_model
from lm_eval.tasks import TaskManager

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.backends.api.chat import ChatBackend
from lm_eval_longcode.core.decoding import DEFAULT_SEED
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.core.task_files import yaml_folder
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness.settings import Decoding, read_decoding
from lm_eval_longcode.harness.task import LongcodeTask
from lm_eval_longcode.runner.choosing import ChosenTask

log = logging.getLogger("lm_eval.longcode")
MakeBody = Callable[[Request, bool], dict[str, Any]]  # from a request, and whether others share its context
_NOWHERE = "http://localhost/unused"


def own_tasks(
    names: Sequence[str], include_path: str | None, metadata: Mapping[str, Any], limit: int | None
) -> list[ChosenTask]:
    """Load tasks as `lm_eval --tasks` does: by the path of a YAML file, or by a name in `include_path`."""
    folders = [yaml_folder(), *filter(None, [include_path])]
    try:
        manager = TaskManager(include_path=folders, include_defaults=False, metadata=dict(metadata))
        loaded = manager.load(list(names))["tasks"]
    except LongcodeError:
        raise
    except Exception as error:  # the user's own file, and any code that it names
        raise LongcodeError(f"lm_eval cannot load {', '.join(names)}: {error}") from error
    chosen = []
    for name, task in loaded.items():
        if not isinstance(task, LongcodeTask):
            raise LongcodeError(f"{name} is no long-code task. Its YAML must include one of ours, or name our class.")
        if task.longcode_outcome.no_samples:
            log.warning("%s is skipped. %s", name, task.longcode_outcome.no_samples)
            continue
        docs = task.test_docs()
        entries = [docs.entries[doc["id"]] for doc in islice(iter(docs), limit)]
        chosen.append(ChosenTask(name, task.selection, entries, task.setup(), task.config.repeats or 1))
    if not chosen:
        raise next(iter(loaded.values())).longcode_outcome.no_samples
    return chosen


def read_gen_kwargs(texts: Sequence[str]) -> Decoding:
    """Read the values of `--gen_kwargs` as `lm_eval` does, each a JSON object or `a=1,b=2`."""
    given: dict[str, Any] = {}
    for text in texts:
        try:
            given |= json.loads(text) if text.lstrip().startswith("{") else key_val_to_dict(text)
        except ValueError:
            raise LongcodeError(
                "--gen_kwargs takes a JSON object, or settings such as temperature=0,top_p=0.9."
            ) from None
    return read_decoding(given)


def openai_bodies(model: str, setup: Setup) -> MakeBody:
    """Make bodies as `openai-chat-completions` does; or as `local-chat-completions`, for a model such as `org/name`."""
    if "/" in model:
        return _bodies("local-chat-completions", model, setup, _NOWHERE)
    return _bodies("openai-chat-completions", model, setup, "https://api.openai.com")


def anthropic_bodies(model: str, setup: Setup) -> MakeBody:
    return _bodies("anthropic-chat", model, setup, _NOWHERE)


def _bodies(backend_name: str, model: str, setup: Setup, address: str) -> MakeBody:
    """Use a live run's own backend, which gets no key and never sends. `address` decides the cache breakpoints."""
    harness_log = logging.getLogger("lm_eval.models")
    level = harness_log.level
    harness_log.setLevel(logging.ERROR)  # It warns of its own way of sending.
    try:
        lm = get_model(backend_name)(model=model, base_url=_NOWHERE)
    finally:
        harness_log.setLevel(level)
    vars(lm)["api_key"] = ""  # The harness would demand one from the environment.
    backend = open_backend(lm, {}, DEFAULT_SEED)
    assert isinstance(backend, ChatBackend)
    backend.url = address
    backend.check(setup)
    return backend.body
