import itertools

import pytest

from lm_eval_longcode.report import document
from lm_eval_longcode.report.estimates import analyse
from lm_eval_longcode.report.figures import charts_of
from lm_eval_longcode.report.runs import load_sections
from tests.support.runs import write_model_run


@pytest.fixture
def analysed(tmp_path):
    """Writes runs, each given as its model's name, its records and its facts, and analyses them as one section."""
    numbers = itertools.count()

    def load(*runs):
        folders = [
            write_model_run(tmp_path / f"run{next(numbers)}", model, records, **(facts[0] if facts else {}))
            for model, records, *facts in runs
        ]
        (section,) = load_sections(folders)
        return analyse(section)

    return load


@pytest.fixture
def undrawn(monkeypatch):
    """Spares a test of a whole report the drawing of its figures, which takes most of the time."""
    monkeypatch.setattr(document, "charts_of", lambda analysis: [charts_of(analysis)[0]._replace(panels={})])
