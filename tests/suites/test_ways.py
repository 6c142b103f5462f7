"""One CodeLadder question, asked with tools, with retrieved code and with its evidence, through the real command."""

import json
import sys

import pytest

from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.datasets import select
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites.codeladder.reading import index_of
from lm_eval_longcode.suites.tasks import parse_task
from tests.support import STORED
from tests.support.golden import RECIPE as GRAPH_RECIPE
from tests.support.model_server import ModelServer, chat, first_prompt, refusal, samples_of
from tests.support.runs import Run

LADDER = STORED / "format_2/recipe"
TASK = "codeladder_callers"
(SAMPLE,) = samples_of(["callers"], 1, LADDER)
EVIDENCE = {SAMPLE.anchor.text, *SAMPLE.gold}


def metadata(**options):
    return ["--metadata", json.dumps({"dataset": str(LADDER), "lengths": "8k", **options})]


def start(task=TASK, **options):
    selection = select(parse_task(task), Options.from_metadata({"dataset": str(LADDER), **options}))
    return Job(selection.dataset, next(selection.entries()), selection.setup).start()


def functions_in(prompt):
    return [str(shown.function) for shown in index_of(prompt).functions]


@pytest.fixture
def retriever(tmp_path, monkeypatch):
    """Writes a user's retriever into the working folder, and gives its name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(returned):
        (tmp_path / "own_retriever.py").write_text(f"def rank(question, chunks):\n    return {returned}\n")
        return "own_retriever:rank"

    yield write
    sys.modules.pop("own_retriever", None)


@pytest.mark.parametrize("protocol", ["text", "native"])
def test_an_agent_gets_no_code_but_four_tools(lm_eval, protocol):
    call = {"name": "search_code", "arguments": json.dumps({"pattern": f"def {SAMPLE.anchor.name}"})}

    def answer(payload):
        if len(payload["messages"]) > 1:
            return SAMPLE.reference
        if protocol == "text":
            return f"<tool_call>{json.dumps(call)}</tool_call>"
        return chat(None, "tool_calls", tool_calls=[{"id": "a", "type": "function", "function": call}])

    with ModelServer(answer) as server:
        run = lm_eval("--tasks", TASK, *metadata(context="tools", tool_protocol=protocol), *server.args())
    first, second = server.payloads
    prompt = first_prompt(first)
    assert SAMPLE.anchor.text in prompt and "def " not in prompt and "above" not in prompt
    tools = json.dumps(first["tools"]) if protocol == "native" else prompt
    assert all(name in tools for name in ("list_directory", "read_file", "search_in_file", "search_code"))
    assert f"{SAMPLE.anchor.path}:" in second["messages"][-1]["content"]
    doc, facts = run.docs[SAMPLE.entry.id], run.facts(TASK)
    assert (run.value(TASK, "f1"), doc["turns"], doc["tool_calls"]) == (1, 2, 1)
    assert doc["gold_files"] == ["mill/mill/day.py", "mill/mill/stones.py"]
    assert facts["prompt_version"] == "4" and f"You have {facts['options']['max_turns']} replies" in prompt


def test_the_tree_is_the_contexts_files_from_a_recipe_and_from_an_export():
    episode = start(context="tools")
    assert episode.sample.files == dict(split_files(SAMPLE.context))
    assert start(context="tools", dataset=str(STORED / "format_2/export")).request == episode.request
    assert "You have 3 replies" in start(context="tools", max_turns=3).request.messages[0]["content"]


def test_evidence_is_the_anchor_and_the_gold_with_imports_and_class_headers(lm_eval):
    (sample,) = samples_of(["callees"], 1, LADDER)
    with ModelServer(lambda payload: sample.reference) as server:
        run = lm_eval("--tasks", "codeladder_callees", *metadata(context="evidence"), *server.args())
    (prompt,) = map(first_prompt, server.payloads)
    assert sorted(functions_in(prompt)) == sorted([sample.anchor.text, *sample.gold])
    assert prompt.startswith(sample.preamble) and prompt.endswith(sample.question) and "class Sieve:" in prompt
    for path, text in split_files(prompt):
        whole = dict(split_files(sample.context))[path].split("\n")
        assert {line for line in whole if "import " in line} <= set(text.split("\n")) <= {*whole, ""}
    assert run.value("codeladder_callees", "f1") == 1 and run.facts("codeladder_callees")["prompt_version"] == "4"


def test_a_retrieved_prompt_records_the_share_of_evidence_that_it_shows(lm_eval, retriever):
    name = retriever("[n for n, chunk in enumerate(chunks) if chunk.startswith('mill/mill/day.py::')]")
    with ModelServer(lambda payload: SAMPLE.reference) as server:
        run = lm_eval("--tasks", TASK, *metadata(context="retrieved", retriever=name), *server.args())
    (prompt,) = map(first_prompt, server.payloads)
    assert functions_in(prompt) == [name for name in functions_in(SAMPLE.context) if "/day.py" in name]
    assert run.docs[SAMPLE.entry.id]["evidence_recall"] == 0.5
    assert run.facts(TASK)["options"]["retriever"] == name


def test_bm25_fills_its_budget_best_first():
    samples = [start(context="retrieved", retrieved_tokens=tokens).sample for tokens in (1, 300, 2000, "8k")]
    assert samples[0].context == "" and 600 < len(samples[1].context) < 1500 < len(samples[2].context) < 10_000
    assert SAMPLE.anchor.text in functions_in(samples[1].context)
    assert functions_in(samples[3].context) == functions_in(SAMPLE.context)
    for sample in samples:
        assert sample.evidence_recall == len(EVIDENCE.intersection(functions_in(sample.context))) / len(EVIDENCE)


@pytest.mark.parametrize("returned", ["None", "[0.9, 0.1]", "[-1]", "[len(chunks)]", "[0, 0, 1]", "chunks"])
def test_a_retriever_that_returns_no_ranking_is_refused(retriever, returned):
    with pytest.raises(LongcodeError, match="must return indices of the chunks"):
        start(context="retrieved", retriever=retriever(returned))


def test_a_retrievers_own_error_names_it(retriever):
    with pytest.raises(LongcodeError, match="own_retriever:rank failed: ZeroDivisionError"):
        start(context="retrieved", retriever=retriever("1 / 0"))


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("longcodeu_ldu", {"context": "tools"}, "LongCodeU has no context=tools"),
        ("graphcode_upstream_1hop", {"context": "retrieved"}, "GraphCode has no context=retrieved"),
        (TASK, {"retrieved_tokens": "2k"}, 'need "context": "retrieved"'),
        (TASK, {"context": "retrieved", "retriever": "dense"}, "Give bm25, or module:function"),
        (TASK, {"context": "retrieved", "retriever": "no_such_module:rank"}, "No module named"),
        (TASK, {"context": "retrieved", "retriever": "math:pi"}, "is no function"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(task, options, message):
    with pytest.raises(LongcodeError, match=message):
        start(task, **options)


@pytest.mark.parametrize(("search_code", "version"), [("off", "1"), ("on", "4")])
def test_graphcode_has_the_fourth_tool_only_on_request(lm_eval, search_code, version):
    task, call = "graphcode_upstream_1hop", '<tool_call>{"name": "search_code", "arguments": {"pattern": "def "}}'
    options = json.dumps({"dataset": str(GRAPH_RECIPE), "search_code": search_code, "max_turns": 2})
    with ModelServer(lambda payload: call + "</tool_call>") as server:
        run = lm_eval("--tasks", task, "--limit", 1, "--metadata", options, *server.args())
    prompt, _, result = (message["content"] for message in server.payloads[1]["messages"])
    assert ("search_code" in prompt) == (".py:" in result) == (search_code == "on")
    assert (run.facts(task)["prompt_version"], run.facts(task)["options"]["search_code"]) == (version, search_code)


@pytest.mark.parametrize("context", ["full", "tools"])
def test_imports_tells_namesakes_apart(command, tmp_path, context):
    arguments = ["--tasks", "codeladder", *metadata(context=context), "--out", tmp_path]
    assert command("longcode", "baseline", "imports", *arguments)[0] == 0
    docs = Run(tmp_path).docs.values()
    assert [doc["scores"]["score"] for doc in docs if doc["kind"] != "find"] == [1, 1, 1]
    assert {bool(doc["tool_calls"]) for doc in docs} == {context == "tools"}


def test_a_baseline_that_reads_the_context_does_not_play_as_an_agent(command, tmp_path):
    code, printed = command("longcode", "baseline", "lexical", *metadata(context="tools"), "--out", tmp_path)
    assert code == 1 and "with tools. Choose from: oracle, empty, imports." in printed


def test_a_retrieved_prompt_that_does_not_fit_names_its_budget(lm_eval):
    with (
        ModelServer(lambda payload: refusal("This model's maximum context length is 2048 tokens.")) as server,
        pytest.raises(LongcodeError, match="A lower `retrieved_tokens`"),
    ):
        lm_eval("--tasks", TASK, *metadata(context="retrieved"), *server.args())


def test_a_retriever_is_judged_with_no_model(command, retriever, tmp_path):
    name = retriever("[n for n, chunk in enumerate(chunks) if chunk.startswith('mill/mill/day.py::')]")
    options = metadata(context="retrieved", retriever=name)
    code, printed = command("longcode", "baseline", "empty", "--tasks", TASK, *options, "--out", tmp_path / "run")
    assert code == 0 and f"Evidence recall of {TASK}: 0.50 at 8k" in printed
