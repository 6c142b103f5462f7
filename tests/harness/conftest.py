import pytest


@pytest.fixture(autouse=True)
def no_list_of_packages(monkeypatch):
    """The harness imports torch and runs `pip list` at the end of each run."""
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
