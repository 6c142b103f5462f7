"""The registry of kinds decides the tasks and groups. The harness reads them from YAML files, which must agree."""

import re
from pathlib import Path

from lm_eval.tasks._yaml_loader import load_yaml

import lm_eval_longcode
from lm_eval_longcode.core.options import LADDER_TURNS
from lm_eval_longcode.core.task_files import yaml_folder
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.suites import kinds_of, suites
from lm_eval_longcode.suites.judging import result_keys
from lm_eval_longcode.suites.tasks import Task, all_groups, all_tasks, expand_tasks

PATHS = {path.stem: path for path in yaml_folder().rglob("*.yaml")}
FILES = {name: load_yaml(path, resolve_func=False) for name, path in PATHS.items()}


def plain_keys(task):
    """A key for one length, language or hop comes with the main key."""
    return {key for key in result_keys(task) if not key.startswith(f"{task.kind.suite.main_key}_")}


def test_each_groups_file_lists_its_members_and_their_keys():
    assert set(FILES) == {*all_tasks(), *(f"_{group}" for group in all_groups())}
    for group in all_groups():
        inner = (task.name if task.subtotal in (None, group) else task.subtotal for task in expand_tasks([group]))
        config = FILES[f"_{group}"]
        assert (config["group"], config["task"]) == (group, list(dict.fromkeys(inner)))
        listed = {entry["metric"]: entry["weight_by_size"] for entry in config["aggregate_metric_list"]}
        assert listed == dict.fromkeys(plain_keys(expand_tasks([group])[0]), False)


def test_each_tasks_file_lists_its_keys_and_names_a_module_that_exists():
    for name, task in all_tasks().items():
        assert FILES[name]["task"] == FILES[name]["dataset_name"] == name
        assert {entry["metric"] for entry in FILES[name]["metric_list"]} == plain_keys(task)
        if not task.official:
            (module,) = re.findall(r"lm_eval_longcode/(\S+\.py)", PATHS[name].read_text())
            assert (Path(lm_eval_longcode.__file__).parent / module).exists()


def test_a_suites_default_dataset_has_each_of_its_kinds_with_the_budgets_that_its_file_tells():
    for suite in suites():
        dataset = open_dataset(suite.default_dataset)
        assert {kind.name for kind in kinds_of(suite)} <= set(dataset.kinds())
        text = (yaml_folder() / suite.name / f"_{suite.name}_yaml").read_text()
        told = re.findall(r"\d{4}", "".join(re.findall(r"max_gen_toks:.*", text)))
        budgets = {entry.max_gen_toks for kind in kinds_of(suite) for entry in dataset.entries(kind.name)}
        assert set(map(int, told)) == budgets - {0}
        assert FILES[Task(kinds_of(suite)[0]).name]["metadata"]["dataset"] == suite.default_dataset
    assert f" {LADDER_TURNS} turns" in (yaml_folder() / "codeladder/_codeladder_yaml").read_text()
