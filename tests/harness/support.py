"""Runs our tasks through `simple_evaluate`, on recipes that need no download."""

from pathlib import Path

from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

from lm_eval_longcode.core.task_files import yaml_folder
from lm_eval_longcode.harness.task import LongcodeTask

STORED = Path(__file__).parents[1] / "stored"
DATA, LADDER, REACH = (str(STORED / f"format_{number}/recipe") for number in (1, 2, 3))
TASK = "longcodeu_dra_t2"
BASE = {"class": LongcodeTask, "task": TASK, "dataset_name": TASK, "metadata": {"dataset": DATA}}
INCLUDE = f"include: {yaml_folder()}/longcodeu/{TASK}.yaml\n"


def evaluate(server, tasks, include_path=None, metadata=None, **more):
    server.payloads.clear()
    folders = [yaml_folder(), *filter(None, [include_path])]
    manager = TaskManager(include_path=folders, include_defaults=False, metadata=metadata)
    arguments = {"task_manager": manager, "torch_random_seed": None} | more
    return simple_evaluate("local-chat-completions", server.args()[-1], tasks=tasks, **arguments)


def facts(results, task=TASK):
    return results["configs"][task]["metadata"]["longcode"]
