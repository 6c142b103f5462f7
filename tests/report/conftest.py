import itertools

import pytest

from lm_eval_longcode.report.loading import load_sections
from tests.support.runs import write_model_run


@pytest.fixture
def section_of(tmp_path):
    """Writes runs, each given as its model's name, its records and its facts, and loads them as one section."""
    numbers = itertools.count()

    def load(*runs):
        folders = [
            write_model_run(tmp_path / f"run{next(numbers)}", model, records, **(facts[0] if facts else {}))
            for model, records, *facts in runs
        ]
        (section,) = load_sections(folders)
        return section

    return load
