"""The registry of kinds decides the tasks and groups. The harness reads them from YAML files, which must agree."""

import re
from pathlib import Path

from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.harness.registration import yaml_folder
from lm_eval_longcode.suites import kinds_of, suites
from lm_eval_longcode.suites.tasks import all_groups, all_tasks, expand_tasks


def test_each_groups_file_lists_the_tasks_of_its_suite():
    files = {path.stem: path.read_text() for path in Path(yaml_folder()).rglob("*.yaml")}
    assert set(files) == {*all_tasks(), *(f"_{group}" for group in all_groups())}
    for group in all_groups():
        assert re.findall(r"- (\w+)", files[f"_{group}"]) == [task.name for task in expand_tasks([group])]


def test_a_suites_default_dataset_has_each_of_its_kinds():
    for suite in suites():
        assert {kind.name for kind in kinds_of(suite)} <= set(open_dataset(suite.default_dataset).kinds())
