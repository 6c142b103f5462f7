"""`longcode show`."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from lm_eval_longcode.core.hashing import full_id
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.results.folders import read_runs, write_run
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import judge
from tests.support.model_server import ModelServer
from tests.support.runs import probe_records, write_model_run

STORED = Path(__file__).parents[1] / "stored"
LADDER = STORED / "format_2/recipe"


def parts(printed):
    """Return the text under each heading."""
    blocks = (block.partition(" =====\n") for block in f"\n{printed}".split("\n===== ")[1:])
    return {heading.partition(" of ")[0]: text.rstrip("\n") for heading, _, text in blocks}


def sample_of(folder, kind):
    dataset = open_dataset(str(folder))
    return dataset.load(dataset.entries(kind)[0])


@pytest.mark.parametrize("form", ["recipe", "export"])
@pytest.mark.parametrize(("release", "kind"), [(1, "dra_t1"), (1, "upstream_2hop"), (2, "callers")])
def test_it_prints_the_prompt_the_gold_and_the_neutral_items(command, release, kind, form):
    sample = sample_of(STORED / f"format_{release}/recipe", kind)
    code, printed = command("longcode", "show", sample.entry.id, "--dataset", STORED / f"format_{release}" / form)
    shown = parts(printed)
    assert code == 0 and shown["Prompt"] == sample.prompt.rstrip("\n")
    assert all(item in shown["Gold"] for item in sample.gold)
    assert all(item in shown["Neutral, which neither earns nor costs"] for item in sample.neutral)


def test_it_prints_a_function_and_tells_namesakes_apart(command):
    def functions(name):
        return parts(command("longcode", "show", "callees-8k-000", "--dataset", LADDER, "--function", name)[1])

    method = functions("mill/mill/sieve.py::Sieve.liropi")
    assert list(method) == ["mill/mill/sieve.py::Sieve.liropi"]
    assert method["mill/mill/sieve.py::Sieve.liropi"].startswith("def liropi(self")
    assert {"mill/mill/sieve.py::Sieve.liropi", "mill/mill/sieve.py::liropi"} <= functions("liropi").keys()
    code, printed = command("longcode", "show", "callees-8k-000", "--dataset", LADDER, "--function", "ghost")
    assert code == 1 and "No function named 'ghost'" in printed


def test_with_a_run_it_prints_the_prompt_as_it_was_laid_out_and_the_reply_with_its_score(command, tmp_path):
    folder, sample = shutil.copytree(LADDER, tmp_path / "mine"), sample_of(LADDER, "callers")
    options = ["--dataset", folder, "--tasks", "codeladder_callers", "--metadata", '{"layout": "paper"}']
    assert command("longcode", "baseline", "oracle", *options, "--out", tmp_path / "oracle")[0] == 0
    (run,) = read_runs(tmp_path / "oracle")
    (record,) = run.records["codeladder_callers"]
    reply = f'\x1b[2J<answer>["{sample.gold[0]}"]</answer>'
    write_run(tmp_path / "run", replace(run, records={"codeladder_callers": [judge(replace(record, reply=reply))]}))

    code, printed = command("longcode", "show", "callers-8k-000", "--run", tmp_path / "run")
    shown = parts(printed)
    assert code == 0 and shown["Prompt"].count(sample.question.strip()) == 2
    assert shown["Reply"] == reply.replace("\x1b", "\\x1b")
    assert shown["Score"].startswith("f1: 0.5000\n") and f"missed: {sample.gold[1]}" in shown["Score"]

    moved = folder.rename(tmp_path / "moved")
    code, printed = command("longcode", "show", "callers-8k-000", "--run", tmp_path / "run")
    assert code == 0 and "Prompt" not in parts(printed) and "f1: 0.5000" in printed and "if it has moved" in printed
    assert "Prompt" in parts(
        command("longcode", "show", "callers-8k-000", "--run", tmp_path / "run", "--dataset", moved)[1]
    )
    other = STORED / "format_1/recipe"
    code, printed = command("longcode", "show", "callers-8k-000", "--run", tmp_path / "run", "--dataset", other)
    assert code == 1 and "with the hash 6f3a893bd6db8db6" in printed


def test_a_runs_own_retriever_is_imported_only_when_it_is_named(command, tmp_path):
    sample = sample_of(LADDER, "callers")
    options = {"dataset": str(LADDER), "context": "retrieved", "retriever": "absent:rank", "retrieved_tokens": 500}
    write_model_run(tmp_path, "m", [Record.of_sample(sample)], options=options, dataset_hash="6f3a893bd6db8db6")
    code, printed = command("longcode", "show", "callers-8k-000", "--run", tmp_path)
    assert code == 0 and "Prompt" not in parts(printed) and "`retriever`" in parts(printed)["No prompt"]
    _, printed = command(
        "longcode", "show", "callers-8k-000", "--run", tmp_path, "--metadata", '{"retriever": "absent:rank"}'
    )
    assert "absent" in parts(printed)["No prompt"]


def test_it_knows_the_ids_that_prompts_writes(command, tmp_path):
    options = ["--dataset", LADDER, "--metadata", '{"context": "none"}']
    assert command("longcode", "prompts", "--tasks", "codeladder_find", *options, "--out", tmp_path / "prompts")[0] == 0
    (row,) = [json.loads(file.read_text()) for file in (tmp_path / "prompts").glob("*.jsonl")]
    command("longcode", "baseline", "oracle", *options, "--out", tmp_path / "run")
    for place in (options, ["--run", tmp_path / "run"]):
        assert (
            parts(command("longcode", "show", row["id"], *place)[1])["Prompt"] == row["messages"][0]["content"].rstrip()
        )
    assert command("longcode", "show", row["id"], "--dataset", LADDER)[0] == 1


@pytest.mark.slow
def test_it_prints_the_prompt_that_a_users_yaml_made(command, lm_eval, tmp_path):
    stock = next(Path(command("longcode", "path")[1].strip()).rglob("codeladder_find.yaml"))
    template = "{{ question }} Now the code. {{ context }} Answer."
    config = {"include": str(stock), "task": "mine", "description": "Be brief. ", "doc_to_text": template}
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/mine.yaml").write_text(json.dumps(config))
    with ModelServer(lambda payload: "No.") as server:
        settings = ["--metadata", json.dumps({"dataset": str(LADDER)}), "--system_instruction", "An order."]
        run = lm_eval("--tasks", "mine", "--include_path", tmp_path / "tasks", *server.args(), *settings)
    shown = parts(command("longcode", "show", *run.docs, "--run", run.folder)[1])
    assert [shown["System instruction"], shown["Prompt"]] == [m["content"] for m in server.payloads[0]["messages"]]
    assert len(json.dumps(run.docs)) < len(shown["Prompt"]) / 2


def test_a_prompt_that_cannot_be_made_again_is_not_stood_in_for(command):
    for run in ("chat_run", "chat_scores.json"):
        code, printed = command(
            "longcode", "show", "callers-8k-000", "--run", STORED / "format_3" / run, "--dataset", LADDER
        )
        shown = parts(printed)
        assert code == 0 and "Prompt" not in shown and shown["Gold"] and shown["Score"].startswith("f1: 0.5000")
        assert ("Reply" in shown) == (run == "chat_run")


def test_it_prints_the_bits_of_each_probe(command, tmp_path):
    write_model_run(tmp_path, "base", probe_records(lambda *_: 3, groups=1), options={"dataset": "/gone"})
    shown = parts(command("longcode", "show", "signature-4k-000", "--run", tmp_path)[1])
    assert "| bakilo | 17.00 | 20.00 " in " ".join(shown["Bits"].split()) and shown["Score"].startswith("gain: 3.0000")


@pytest.mark.parametrize(
    ("given", "advice"),
    [("callers-000", "Give one of its samples: callers-8k-000"), ("Callers-8K-0", "callers-8k-000")],
)
def test_an_unknown_id_leads_to_the_right_one(command, given, advice):
    code, printed = command("longcode", "show", given, "--dataset", LADDER)
    assert code == 1 and advice in printed


@pytest.mark.network
def test_a_built_in_sample_needs_only_its_id(command):
    code, printed = command("longcode", "show", "callers-8k-000", "--metadata", '{"context": "tools"}')
    assert "search_code" in parts(printed)["Prompt"]
    assert code == 0 and f"dataset: {KINDS['callers'].suite.default_dataset} " in printed


@pytest.mark.network
def test_a_published_run_is_shown_on_the_dataset_that_the_id_names(command):
    given = full_id("callers", "callers-8k-000", "a6cd8673ccc221c2")
    for more in ([], ["--run", "published:imports"]):
        code, printed = command("longcode", "show", given, *more)
        assert code == 0 and "dataset: ladder1 " in printed and "Worker.bolime" in parts(printed)["Gold"]
    assert parts(printed)["Score"].startswith("f1: ")
