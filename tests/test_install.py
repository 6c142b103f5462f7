"""What `pip install` alone must give."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from lm_eval_longcode import score
from lm_eval_longcode.suites.releases import RELEASES
from lm_eval_longcode.suites.tasks import all_groups, all_tasks
from tests.support.model_server import SMALL_MODEL, ModelServer, samples_of

ROOT = Path(__file__).parent.parent
LIST_THEN_RUN = """
import importlib.util, os, sys
assert not {"lm_eval_longcode", "lm_eval"} & set(sys.modules)
assert not any(map(importlib.util.find_spec, ["transformers", "torch"]))
import lm_eval, lm_eval.tasks, lm_eval_longcode
assert lm_eval_longcode.__file__.startswith(sys.prefix), lm_eval_longcode.__file__
manager = lm_eval.tasks.TaskManager()
print(*manager.all_tasks)
assert not os.path.exists(os.environ["LONGCODE_CACHE"]) and "lm_eval_longcode.datasets" not in sys.modules
tasks = ["longcodeu_dra_t2", "tasks/own_data.yaml", "tasks/own_metric.yaml"]
run = lm_eval.simple_evaluate("local-chat-completions", sys.argv[1], tasks, limit=1, apply_chat_template=True,
                              task_manager=manager, torch_random_seed=None)
assert run["results"]["own_data"]["codebleu_recall,none"] == 0
assert run["results"]["own_metric"]["length_ratio,without_notes"] > 0
print("score", round(run["results"]["longcodeu_dra_t2"]["score,none"], 6))
"""
FIND_A_TASK = """
import lm_eval.tasks
from lm_eval_longcode.core.task_files import yaml_folder
assert "longcodeu_dra_t2" in lm_eval.tasks.TaskManager(include_defaults=False, include_path=yaml_folder()).all_tasks
print(yaml_folder())
"""


@pytest.mark.slow
@pytest.mark.network
def test_a_base_install_of_the_wheel_with_the_newest_dependencies_plans_and_runs(tmp_path):
    """Without transformers, which holds some of them back."""
    ignored = shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, source], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    packaged = zipfile.ZipFile(wheel).namelist()
    assert {"index.html", "viewer.js"} <= {Path(name).name for name in packaged}
    assert {Path(name).parent.name for name in packaged if name.endswith("/rows.json.xz")} == set(RELEASES.names())
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile", wheel]
    subprocess.run(install, check=True, capture_output=True)

    def run(*command, cwd=tmp_path):
        env = os.environ | {"LONGCODE_CACHE": str(tmp_path / "cache"), "HF_DATASETS_CACHE": str(tmp_path / "rows")}
        env["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    (sample,) = samples_of(["dra_t2"], 1)
    reply = sample.reference[: len(sample.reference) * 2 // 3]  # so that CodeBLEU has work to do
    with ModelServer(lambda payload: reply) as server:
        printed = run(python, "-c", LIST_THEN_RUN, server.args()[-1], cwd=source / "docs/examples")
    wanted = score("longcodeu_dra_t2", reply, sample.gold, sample.neutral)["score"]
    assert {*all_tasks(), *all_groups()} <= set(printed.split()) and f"score {round(wanted, 6)}" in printed
    (tmp_path / "tokenizer.json").write_bytes(Path(hf_hub_download(SMALL_MODEL, "tokenizer.json")).read_bytes())
    plan = ["plan", "--tasks", "longcodeu_dra_t2", "--limit", "1", "--template-tokens", "0"]
    assert f"{sample.entry.prompt_tokens:,}" in run(
        python.with_name("longcode"), *plan, "--tokenizer", "tokenizer.json"
    )
    # Started in the clone that it was installed from, Python imports the clone's package.
    assert run(python, "-c", FIND_A_TASK, cwd=source).strip() == str(source / "task_yamls")


def test_help_imports_no_heavy_library():
    script = (
        "import sys, lm_eval_longcode.cli as cli\ntry: cli.main(['--help'])\nexcept SystemExit: pass\n"
        "print(sorted({'numpy', 'lm_eval', 'pyarrow', 'requests', 'tqdm'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("[]\n")
