import functools
import itertools
import logging
import os
import shutil
import sys

import pytest
from filelock import FileLock

from tests.support.projects import two_projects
from tests.support.runs import Run, build_with_empty_cache

BUILD_OPTIONS = ["--lengths", "8k,128k", "--samples", "4", "--graph-samples", "6", "--name", "toy"]
SLOW_FILES = ("test_real_model.py", "test_install.py", "test_release.py")


def pytest_collection_modifyitems(items):
    """The slowest go first, so that no worker is left alone with them at the end."""
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that all the test processes share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base


def cold_build(root, hash_seed):
    """Builds with an empty cache, then takes the sources away."""
    arguments = [*two_projects(root / "sources"), "--out", root / "toy", *BUILD_OPTIONS]
    (root / "printed.txt").write_text(build_with_empty_cache(root, hash_seed, *arguments))
    shutil.rmtree(root / "sources")
    return root / "toy"


@pytest.fixture(scope="session")
def toy(shared):
    """A recipe that the real builder made from two small projects."""
    with FileLock(shared / "toy.lock"):
        return shared / "built/toy" if (shared / "built/printed.txt").exists() else cold_build(shared / "built", "1")


@functools.cache
def _stock_index(build, folder):
    return build([folder])


@pytest.fixture
def lm_eval(tmp_path, monkeypatch, capsys, caplog):
    """Runs the `lm_eval` command in this process, which spares each test the indexing of the stock tasks."""
    from lm_eval.__main__ import cli_evaluate
    from lm_eval.tasks._index import TaskIndex

    from lm_eval_longcode.datasets import retries

    build = TaskIndex.build

    def remembering(paths):
        return _stock_index(build, paths[0]) | build(paths[1:])

    monkeypatch.setattr(TaskIndex, "build", staticmethod(remembering))
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.01)
    monkeypatch.setattr("torch.utils.collect_env.get_pretty_env_info", lambda: "")  # It runs `pip list`.
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-of-the-test")
    logging.getLogger("lm_eval.longcode").addHandler(caplog.handler)
    numbers = itertools.count()

    def run(*arguments):
        folder = tmp_path / f"run{next(numbers)}"
        caplog.clear()
        logs = ["--log_samples", "--output_path", str(folder)]
        monkeypatch.setattr(sys, "argv", ["lm_eval", *map(str, arguments), *logs])
        cli_evaluate()
        return Run(folder, capsys.readouterr().out + caplog.text)

    yield run
    logging.getLogger("lm_eval.longcode").removeHandler(caplog.handler)


@pytest.fixture
def command(capsys):
    """Runs `longcode` or `longcode-builder`, and gives its exit code and all that it printed."""
    from dataset_builder.cli import main as builder
    from lm_eval_longcode.cli import main as longcode

    def run(name, *arguments):
        code = {"longcode": longcode, "longcode-builder": builder}[name](list(map(str, arguments)))
        return code, "".join(capsys.readouterr())

    return run
