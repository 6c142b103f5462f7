"""A user's metrics, filters and `process_results` on our tasks."""

import json
import sys

import pytest

from lm_eval_longcode import save_run
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness.task import LongcodeTask
from lm_eval_longcode.results.settings import condition
from tests.harness.support import BASE, DATA, REACH, TASK, evaluate, facts
from tests.support.model_server import ModelServer, refusal, samples_of
from tests.support.runs import Run

(SAMPLE,) = samples_of(["dra_t2"], 1, DATA)
AFTER_NOTES = {"function": "custom", "filter_fn": lambda resps, docs: [[r.split("NOTES")[0] for r in x] for x in resps]}
WITH_NOTES = f"{SAMPLE.reference}NOTES\n{SAMPLE.reference.replace('def ', 'def other_')}"


def run(reply, **settings):
    with ModelServer(reply if callable(reply) else lambda payload: reply) as server:
        results = evaluate(server, [BASE | settings])
    return results, results["results"][TASK]


def test_a_metric_gets_the_reference_reply_and_the_final_text_and_stands_beside_ours():
    seen = []

    def mine(references, predictions):
        seen.append((references, predictions))
        return 0.25

    listed = [{"metric": mine}, {"metric": "exact_match"}, {"metric": "codebleu_recall"}, {"metric": "precision"}]
    results, row = run(f"<think>Hm.</think>{SAMPLE.reference}", metric_list=listed)
    assert seen == [([SAMPLE.reference], [SAMPLE.reference.strip()])]
    values = {key.removesuffix(",none"): value for key, value in row.items() if "," in key and "stderr" not in key}
    assert values.pop("exact_match") == (SAMPLE.reference == SAMPLE.reference.strip())
    assert values == {"mine": 0.25} | dict.fromkeys(
        ["score", "score_008k", "coverage", "precision", "codebleu_recall"], 1
    )
    assert condition(facts(results)) == "" and results["samples"][TASK][0]["mine"] == 0.25


def test_an_aggregation_of_the_users_own_gets_scored_draws_alone_and_outlives_a_rescore(command, tmp_path):
    replies = iter(["a", refusal("No.", 400), "ccc"])
    listed = [{"metric": "sizes", "aggregation": lambda pairs: sum(size for size, _ in pairs)}]
    settings = {"metric_list": listed, "process_results": lambda doc, texts: {"sizes": (len(texts[0]), doc["repo"])}}
    results, row = run(lambda payload: next(replies), repeats=3, generation_kwargs={"temperature": 1}, **settings)
    assert (row["sizes,none"], row["coverage,none"]) == (4, pytest.approx(2 / 3))
    save_run(results, tmp_path / "run")
    assert command("longcode", "rescore", tmp_path / "run", "--out", tmp_path / "again")[0] == 0
    assert Run(tmp_path / "again").value(TASK, "sizes") == 4


def test_each_filter_is_applied_before_our_scorer_and_the_first_is_logged_and_rescored(command, tmp_path):
    first = {"function": "take_first"}
    filters = [{"name": "cut", "filter": [AFTER_NOTES, first]}, {"name": "whole", "filter": [first]}]
    results, row = run(WITH_NOTES, filter_list=filters)
    assert row["score,cut"] == 1 > row["score,whole"] == run(WITH_NOTES)[1]["score,none"]
    (logged,) = results["samples"][TASK]
    assert (logged["filter"], logged["doc"]["reply"], logged["score"]) == ("cut", WITH_NOTES, 1)
    assert condition(facts(results)).startswith("score ")
    save_run(results, tmp_path / "run")
    assert command("longcode", "rescore", tmp_path / "run", "--out", tmp_path / "again")[0] == 0
    assert Run(tmp_path / "again").docs[SAMPLE.entry.id]["scores"]["score"] == 1


def test_a_filter_sees_all_the_draws_as_in_a_stock_task():
    replies = iter(["No.", SAMPLE.reference, SAMPLE.reference])
    vote = [{"name": "vote", "filter": [{"function": "majority_vote"}, {"function": "take_first"}]}]
    _, row = run(lambda payload: next(replies), repeats=3, filter_list=vote, generation_kwargs={"temperature": 1})
    assert row["score,vote"] == 1


def test_process_results_is_a_condition_only_where_it_changes_a_score_of_ours():
    added, row = run(
        SAMPLE.reference, process_results=lambda doc, texts: {"items": len(doc["gold"]), "no": float("nan")}
    )
    assert (row["items,none"], row["score,none"], condition(facts(added))) == (len(SAMPLE.gold), 1, "")
    json.dumps(row, allow_nan=False)
    changed, row = run(SAMPLE.reference, process_results=lambda doc, texts: {"score": doc["scores"]["score"] / 2})
    assert (row["score,none"], row["score_008k,none"], row["recall,none"]) == (0.5, 0.5, 1)
    assert condition(facts(changed)).startswith("score ")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"process_results": lambda doc, texts: {"score": 80}}, "from 0 to 1"),
        ({"process_results": lambda doc, texts: 1}, "must give a dict"),
        ({"process_results": lambda doc, texts: {"pair": (1, 2)}}, "`aggregation`"),
        (
            {"filter_list": [{"name": "f", "filter": [{"function": "custom", "filter_fn": lambda r, d: [7]}]}]},
            "one text",
        ),
    ],
)
def test_a_value_that_cannot_be_used_is_named(settings, message):
    with pytest.raises(LongcodeError, match=message):
        run("No.", **settings)


def test_what_could_only_fail_after_the_run_is_refused_before_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "evaluate", None)  # The harness would look for the name on the Hub.
    reach = {"dataset_name": "codereach_call", "metadata": {"dataset": REACH}}
    for settings, message in [
        ({"metric_list": [{"metric": "recal"}]}, "unknown metric `recal`"),
        ({"metric_list": ["recall"]}, "Wrong `metric_list`"),
        ({"metric_list": [{"metric": "recall", "aggregation": "median"}]}, "always a mean"),
        ({"filter_list": [{"name": "strict"}]}, "Wrong `filter_list`"),
        ({"filter_list": [{"name": "f", "filter": [{"function": "regex", "regex_pattern": "("}]}]}, "`filter_list`"),
        ({"process_results": "mine.f"}, "no function"),
        (reach | {"metric_list": [{"metric": "set_f1"}]}, "likelihood"),
    ]:
        with pytest.raises(LongcodeError, match=message):
            LongcodeTask(BASE | settings)
