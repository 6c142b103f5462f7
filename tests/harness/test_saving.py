"""A run's results are saved whole and without keys, and an ordinary setting ends in no traceback."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from lm_eval.__main__ import cli_evaluate

from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.errors import LongcodeError
from tests.support.model_server import ModelServer, oracle, samples_of
from tests.support.runs import Run, program

TASK = "longcodeu_cu_sa"
ONE = ["--tasks", TASK, "--limit", "1"]


@pytest.mark.slow
def test_an_output_folder_that_cannot_be_written_is_refused_without_a_traceback(tmp_path):
    (tmp_path / "file").touch()
    with ModelServer(lambda payload: "No.") as server:
        command = [program("lm_eval"), *ONE, *server.args(), "--output_path", tmp_path / "file/run"]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and not server.payloads
    assert "Give another --output_path" in done.stderr and "Traceback" not in done.stderr


def test_results_that_could_not_be_saved_are_kept_elsewhere_and_the_run_fails(tmp_path, monkeypatch):
    def answer(payload):
        (tmp_path / "run/m").touch()  # where the model's folder would go
        return "No."

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with ModelServer(answer) as server, pytest.raises(LongcodeError, match="could not be saved") as stop:
        logs = ["--log_samples", "--output_path", str(tmp_path / "run")]
        monkeypatch.setattr(sys, "argv", ["lm_eval", *ONE, *server.args(), *logs])
        cli_evaluate()
    kept = Run(Path(re.search(r"They are in (.*) instead", str(stop.value))[1]))
    assert [doc["reply"] for doc in kept.docs.values()] == ["No."]


def test_a_key_is_sent_but_neither_saved_nor_printed(lm_eval):
    with ModelServer(lambda payload: "No.") as server:
        run = lm_eval(*ONE, *server.args("auth_token=sk-given-key,api_key=sk-given-key,think_end_token=END"))
    saved = "".join(path.read_text() for path in run.folder.rglob("*.json*"))
    assert "sk-given-key" not in saved + run.printed.partition("local-chat-completions (")[2].partition("\n")[0]
    assert run.json["config"]["model_args"]["think_end_token"] == "END"


def test_secrets_are_masked_in_every_form_and_nothing_else_is():
    plain = {"eos_token": "</s>", "add_bos_token": True, "token": True, "max_tokens": 5, "trust_remote_code": "yes"}
    assert masked(plain) == plain
    secret = {"header": {"X-Mine": "s3"}, "HF_TOKEN": "s3", "aws_secret_access_key": "s3", "api_key": 123}
    assert masked(secret) == {"header": {"X-Mine": "***"}} | dict.fromkeys(list(secret)[1:], "***")
    given = "model=m,token=s3,base_url=http://me:s3@localhost/v1?api-version=1&key=s3,header={'a':'s3','b':'s3'},x=1"
    assert masked(given) == "model=m,token=***,base_url=http://***@localhost/v1?api-version=1&key=***,header=***,x=1"


def test_samples_that_are_listed_in_any_order_are_logged_under_their_own_numbers(lm_eval):
    samples = samples_of(["cu_sa"], 6)
    with ModelServer(oracle(samples)) as server:
        run = lm_eval("--tasks", TASK, "--samples", json.dumps({TASK: [5, 0, 1, 0]}), *server.args())
        for wrong in ([], [-1], [10**6], ["1"]):
            with pytest.raises(LongcodeError, match="Wrong --samples"):
                lm_eval("--tasks", TASK, "--samples", json.dumps({TASK: wrong}), *server.args())
    rows = [json.loads(line) for path in run.folder.rglob("samples_*") for line in path.read_text().splitlines()]
    assert {row["doc_id"]: row["doc"]["id"] for row in rows} == {n: samples[n].entry.id for n in (0, 1, 5)}


def test_settings_that_would_be_ignored_are_warned_of(lm_eval):
    with ModelServer(lambda payload: "No.") as server:
        run = lm_eval(*ONE, *server.args("top_p=0.9"), "--gen_kwargs", "temprature=0.7,max_cost=3")
    for words in ("Did you mean `temperature`", "ignore `top_p` in --model_args", "the option `max_cost`"):
        assert words in run.printed
