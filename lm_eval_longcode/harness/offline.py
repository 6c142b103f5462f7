"""What the commands take from the harness without running it: a user's own tasks, and the bodies of requests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import yaml
from lm_eval.tasks import TaskManager

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness.registration import yaml_folder
from lm_eval_longcode.harness.task import LongcodeTask
from lm_eval_longcode.run.chosen import ChosenTask


def own_tasks(
    names: Sequence[str], include_path: str | None, metadata: Mapping[str, Any], limit: int | None
) -> list[ChosenTask]:
    """Load tasks as `lm_eval --tasks` does: by the path of a YAML file, or by a name in `include_path`."""
    folders = [yaml_folder(), *filter(None, [include_path])]
    try:
        manager = TaskManager(include_path=folders, include_defaults=False, metadata=dict(metadata))
        loaded = manager.load(list(names))["tasks"]
    except (yaml.YAMLError, LookupError, ValueError, TypeError, ImportError, AttributeError) as error:
        raise LongcodeError(f"lm_eval cannot load {', '.join(names)}: {error}") from error
    chosen = []
    for name, task in loaded.items():
        if not isinstance(task, LongcodeTask):
            raise LongcodeError(f"{name} is no long-code task. Its YAML must include a file of `longcode path`.")
        docs = task.test_docs()
        entries = [docs.entries[doc["id"]] for doc in islice(iter(docs), limit)]
        chosen.append(ChosenTask(name, task.selection, entries, task.setup(), task.config.repeats or 1))
    return chosen
