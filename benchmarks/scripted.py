"""What the benchmarks share: a run through the harness, and the replies of an agent that really calls tools."""

from __future__ import annotations

from typing import Any

from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.task_files import yaml_folder
from lm_eval_longcode.runner.baselines import play
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites.tasks import parse_task

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# LDU has contexts of its own. These seven share theirs.
SHARING_TASKS = [f"longcodeu_{kind}" for kind in ("cu_p", "cu_dfa", "cu_sa", "dra_t1", "dra_t2", "sre_t1", "sre_t2")]
AGENT_TASKS = [f"graphcode_{direction}stream_{hops}hop" for direction in ("up", "down") for hops in (1, 2)]


def evaluate(lm: Any, tasks: list[str], options: dict[str, Any], **more: Any) -> dict[str, Any]:
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    manager = TaskManager(include_defaults=False, include_path=more.pop("folder", yaml_folder()), metadata=options)
    return dict(simple_evaluate(lm, tasks=tasks, task_manager=manager, **{"log_samples": False} | more))


def jobs_of(tasks: list[str], limit: int | None, **options: Any) -> list[Job]:
    chosen = choose(map(parse_task, tasks), Options.from_metadata(options), limit)
    return [Job(task.selection.dataset, entry, task.setup) for task in chosen for entry in task.entries]


def lexical_replies(tasks: list[str], limit: int | None) -> dict[str, list[str]]:
    """Return the replies of the `lexical` baseline in each episode, by the episode's first prompt."""
    transcripts = [play("lexical", job).transcript for job in jobs_of(tasks, limit)]
    return {
        first["content"]: [message["content"] for message in rest if message["role"] == "assistant"]
        for first, *rest in transcripts
    }
