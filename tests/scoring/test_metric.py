"""The papers' metrics, as lm-eval and `evaluate` call them."""

import json
import subprocess
import sys

import pytest

from lm_eval_longcode import metric, score
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS
from tests.support.golden import RECIPE
from tests.support.model_server import ModelServer, first_prompt, samples_of

ADD = "def add(a, b):\n    total = a + b\n    if total > 9:\n        total -= 1\n    return total"
SUB = "def sub(a, b):\n    left = a - b\n    return abs(left)"
FAMILIES = {"cu_p": "lcs", "cu_dfa": "em", "dra_t1": "codebleu"}
EXTRA = {"cu_p": ["other", "more"], "cu_dfa": ["other = 1", "more = 2"], "dra_t1": [ADD, SUB]}


@pytest.mark.parametrize(
    ("function", "target", "reply", "value"),
    [
        (metric.em_recall, "a = 1\nreturn a", "```\nreturn  a\nb = 2\nc = 3\n```", 1 / 2),
        (metric.em_precision, "a = 1\nreturn a", "```\nreturn  a\nb = 2\nc = 3\n```", 1 / 3),
        (metric.lcs_recall, "a, b, c", "Function_names = [c, a, b, d]", 2 / 3),
        (metric.lcs_precision, "a, b, c", "Function_names = [c, a, b, d]", 1 / 2),
        (metric.codebleu_recall, f"{ADD}\n\n{SUB}", f"<think>{SUB}</think>{ADD}", 1 / 2),
        (metric.codebleu_precision, f"{ADD}\n\n{SUB}", ADD, 1),
        (metric.set_f1, '["a", "b"]', "It is called by `Box.b`.", 2 / 3),
        (metric.set_f1, "[]", "<answer>[]</answer>", 1),
        (metric.set_f1, "[]", "<answer>[a]</answer>", 0),
    ],
)
def test_known_values(function, target, reply, value):
    assert function(references=[target], predictions=[reply]) == pytest.approx(value)
    assert function([target, target], [target, ""]) == 0.5


@pytest.mark.parametrize("function", metric.METRICS)
@pytest.mark.parametrize(("references", "predictions"), [(["It is hard to say."], ["a"]), ("a", "a"), (["a"], [])])
def test_a_target_that_cannot_be_read_is_refused(function, references, predictions):
    with pytest.raises(LongcodeError):
        function(references, predictions)


def test_importing_the_metrics_loads_no_grader():
    code = "import sys, lm_eval_longcode.metric; sys.exit('lm_eval_longcode.scoring' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_a_stock_task_over_an_export_gives_our_own_recall_and_precision(lm_eval, command, tmp_path):
    replies = {}
    for sample in samples_of(FAMILIES, 1, RECIPE):
        items = [*sample.gold[1:-1], sample.gold[-1].replace("return", "yield"), *EXTRA[sample.entry.kind]]
        replies[sample.prompt] = KINDS[sample.entry.kind].format_reply(items)
    assert command("longcode-builder", "export", RECIPE, "--out", tmp_path / "export")[0] == 0
    for kind, family in FAMILIES.items():
        files = json.dumps(str(tmp_path / f"export/longcodeu_{kind}/*.parquet"))
        (tmp_path / f"{kind}.yaml").write_text(
            f"task: stock_{kind}\ndataset_path: parquet\ndataset_kwargs: {{data_files: {{test: {files}}}}}\n"
            "test_split: test\noutput_type: generate_until\ndoc_to_text: prompt\ndoc_to_target: reference\n"
            f"generation_kwargs: {{until: []}}\nmetric_list:\n  - metric: {family}_recall\n"
            f"  - metric: !function lm_eval_longcode.metric.{family}_precision\n"
            "    aggregation: mean\n    higher_is_better: true\n"
        )
    tasks = ",".join(f"{prefix}_{kind}" for prefix in ("stock", "longcodeu") for kind in FAMILIES)
    with ModelServer(lambda payload: replies[first_prompt(payload)]) as server:
        options = ["--metadata", json.dumps({"dataset": str(RECIPE)}), "--include_path", tmp_path]
        run = lm_eval("--tasks", tasks, "--limit", 1, "--apply_chat_template", *options, *server.args())
    for kind, family in FAMILIES.items():
        for key in ("recall", "precision"):
            assert 0 < run.value(f"stock_{kind}", f"{family}_{key}") == run.value(f"longcodeu_{kind}", key) < 1


@pytest.mark.slow
def test_the_evaluate_module_loads_offline_and_agrees(monkeypatch):
    import socket

    import evaluate

    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the network was used"))
    replies, gold, neutral = [f"{ADD}\n\n{SUB}", ADD[:60]], [[ADD], [ADD, SUB]], [[SUB], []]
    found = evaluate.load(metric.PATH).compute(
        predictions=replies, references=gold, neutral=neutral, task="longcodeu_dra_t1"
    )
    partial = score("longcodeu_dra_t1", replies[1], gold[1])
    assert found["scores"] == [1, partial["score"]] and found["recall"] == (1 + partial["recall"]) / 2
