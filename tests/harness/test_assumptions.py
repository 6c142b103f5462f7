"""What the plugin assumes of lm-eval beyond its documented interface, held against the installed version."""

import inspect
import subprocess
import sys

import pytest
from lm_eval import evaluator, evaluator_utils
from lm_eval._cli.run import Run
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.api.registry import get_metric, get_metric_aggregation, is_higher_better

from lm_eval_longcode.harness.requests import SEED_ARGUMENTS
from lm_eval_longcode.metric import METRICS
from tests.harness.support import BASE, TASK, evaluate
from tests.support.model_server import ModelServer


def test_the_variables_that_we_read_exist():
    wanted = {
        evaluator.simple_evaluate: {"tasks", "evaluation_tracker", *SEED_ARGUMENTS},
        evaluator.evaluate: {"lm"},
        Run._execute: {"cfg", "evaluation_tracker", "samples"},
    }
    for function, names in wanted.items():
        code = inspect.unwrap(function).__code__
        assert names <= {*code.co_varnames, *code.co_cellvars}
    assert Run._execute.__module__ == "lm_eval._cli.run"


def test_the_functions_that_we_wrap_are_looked_up_at_each_call_and_take_what_we_pass():
    assert "_process_results" in inspect.unwrap(evaluator.evaluate).__code__.co_names
    assert "add_tokenizer_info" in inspect.unwrap(evaluator.simple_evaluate).__code__.co_names
    assert "make_table" in Run._execute.__code__.co_varnames
    assert list(inspect.signature(evaluator_utils._process_results).parameters)[:2] == ["eval_results_acc", "groups"]
    assert list(inspect.signature(Instance).parameters)[:5] == ["request_type", "doc", "arguments", "idx", "metadata"]
    assert all(inspect.ismethod(getattr(LM, name)) for name in ("create_from_arg_obj", "create_from_arg_string"))


def test_a_request_type_names_the_models_method_and_a_doc_is_logged_after_it_is_scored():
    with ModelServer(lambda payload: "No.") as server:
        (row,) = evaluate(server, [BASE])["samples"][TASK]
    assert (row["doc"]["reply"], row["resps"], row["score"]) == ("No.", [["No."]], 0)


def test_the_papers_metrics_are_registered():
    for metric in METRICS:
        name = metric.__name__
        assert get_metric(name) is metric and is_higher_better(name) is True
        assert get_metric_aggregation(name)([0, 1]) == 0.5


@pytest.mark.slow
def test_a_stock_start_loads_almost_nothing_of_ours_and_a_users_metric_may_have_one_of_our_names():
    script = """
import sys, lm_eval.tasks
from lm_eval.api.registry import get_metric, is_higher_better, register_metric
print(*sorted(name for name in sys.modules if name.startswith("lm_eval_longcode.")))
assert sys.excepthook.func.__name__ == "_print_error"
register_metric(metric="set_f1", aggregation="median", higher_is_better=False)(len)
assert get_metric("set_f1") is len and is_higher_better("set_f1") is False
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).replace("lm_eval_longcode.", "").split()
    assert loaded == ["core", "core.task_files", "core.version", "errors", "harness", "harness.registration", "metric"]
