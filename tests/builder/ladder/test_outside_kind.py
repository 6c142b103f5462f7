"""A new kind of question is one module on each side, a line in each registry, and a task file."""

import json

import pytest

from dataset_builder.suites.codeladder.choosing import LADDER_KINDS
from lm_eval_longcode.suites import KINDS
from tests.builder.ladder.outside.builder_side import Direct
from tests.builder.ladder.outside.plugin_side import DIRECT
from tests.support.ladder_projects import ladder_projects
from tests.support.model_server import ModelServer, first_prompt, samples_of

pytestmark = [pytest.mark.slow, pytest.mark.network]


@pytest.fixture
def build(command, tmp_path):
    KINDS.register(DIRECT)
    mill, farm, _ = ladder_projects(tmp_path / "sources")
    options = ["--tasks", "codeladder_direct", "--samples", "3", "--lengths", "8k,16k"]
    yield lambda: command("longcode-builder", "build", mill, farm, *options, "--out", tmp_path / "data")
    KINDS.unregister("direct")


@pytest.fixture
def builder_side():
    LADDER_KINDS.register(Direct)
    yield
    LADDER_KINDS.unregister("direct")


def test_it_is_built_audited_run_and_reported(build, builder_side, command, lm_eval, tmp_path):
    code, printed = build()
    assert code == 0, printed
    code, printed = command("longcode-builder", "audit", tmp_path / "data")
    assert code == 0 and " 0 faults" in printed, printed
    samples = samples_of(["direct"], None, tmp_path / "data")
    assert len(samples) == 6 and all("call itself?" in sample.question for sample in samples)

    base = command("longcode", "path")[1].strip()
    task = f"include: {base}/_base_yaml\ntask: codeladder_direct\ndataset_name: codeladder_direct\n"
    (tmp_path / "direct.yaml").write_text(task)
    replies = {sample.prompt: sample.reference for sample in samples if sample.entry.length == "8k"}
    metadata = json.dumps({"dataset": str(tmp_path / "data"), "lengths": "8k,16k"})
    with ModelServer(lambda payload: replies.get(first_prompt(payload), "<answer>[]</answer>")) as server:
        run = lm_eval(
            "--tasks", "codeladder_direct", "--include_path", tmp_path, "--metadata", metadata, *server.args()
        )
    assert [run.value("codeladder_direct", key) for key in ("f1_0008k", "f1_0016k", "f1")] == [1, 0, 0.5]

    code, printed = command("longcode", "report", run.folder, "--out", tmp_path / "report")
    assert code == 0 and "direct" in printed
    assert DIRECT.asks in (tmp_path / "report/index.html").read_text()


def test_a_kind_that_the_builder_does_not_know_is_an_error(build):
    code, printed = build()
    assert code != 0 and "Unknown kind of CodeLadder question 'direct'" in printed
