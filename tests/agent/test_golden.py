"""Behaviour of commit 0883017 that must not change. Never regenerate tests/stored/golden."""

import json
import shutil

import pytest

from tests.support.golden import EPISODES, GOLDEN, cached_run_arguments, play_episode
from tests.support.model_server import ModelServer
from tests.support.runs import Run


@pytest.mark.parametrize("protocol", ["text", "native"])
def test_whole_episodes_are_worded_as_released(lm_eval, tmp_path, protocol):
    stored = json.loads((GOLDEN / f"transcripts_{protocol}.json").read_text())
    with ModelServer(None) as server:
        stored["one turn"]["tools"] = None  # The last turn no longer offers them.
        for name in EPISODES:
            assert play_episode(lm_eval, server, tmp_path, name, protocol) == stored[name], name


@pytest.mark.parametrize("protocol", ["text", "native"])
def test_the_reply_cache_of_an_api_run_answers_every_turn(lm_eval, tmp_path, protocol):
    """No server listens at its address."""
    shutil.copy(GOLDEN / "cache_rank0.db", tmp_path)
    run = lm_eval(*cached_run_arguments(protocol, tmp_path / "cache"))
    stored = json.loads((GOLDEN / "cached_replies.json").read_text())[protocol]
    assert {key: [doc["status"], doc["reply"], doc["turns"]] for key, doc in run.docs.items()} == stored


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("name", ["everything", "leftovers", "lexical"])
def test_the_baselines_score_as_released(command, tmp_path, name):
    stored = json.loads((GOLDEN / "baselines.json").read_text())[name]
    options = ["--tasks", "longcodeu,graphcode", "--metadata", '{"dataset": "v1"}']
    assert command("longcode", "baseline", name, *options, "--limit", 15, "--out", tmp_path)[0] == 0
    scores = {key: doc["scores"]["score"] for key, doc in Run(tmp_path).docs.items()}
    lacking = ("cu_dfa-", "ldu-") if name == "leftovers" else ()  # These tasks got empty replies, and now get none.
    released = {key: score for key, score in stored["first 15 of each task"].items() if not key.startswith(lacking)}
    if name == "everything":  # Scorer 2 read nothing in a list that was cut off right after an opening quote.
        released["scrapy__scrapy__potential_domain_matches__upstream__2hop_f2ed6e"] = 1 / 113
    assert scores == pytest.approx(released, abs=1e-6)
