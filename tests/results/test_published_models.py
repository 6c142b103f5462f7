"""The real models' scores that come with the package are those that the docs give, and are not outdated."""

from pathlib import Path

import pytest

from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.results.headline import headlines_of

SCORES = {  # by suite: the samples, and their mean
    "SmolLM2-135M": {"codereach": (54, 5.08)},
    "SmolLM2-360M": {"codereach": (54, 6.49)},
    "granite-4.0-350m": {"codereach": (72, 8.67), "longcodeu": (80, 0.08), "graphcode": (40, 0)},
}


@pytest.mark.parametrize("model", SCORES)
def test_they_are_of_the_default_data_and_of_todays_scorer_and_loop(model):
    headlines = [headline for run in read_runs(Path(f"published:{model}")) for headline in headlines_of(run)]
    found = {one.suite.name: (sum(part.given for part in one.settings), round(one.score.mean, 2)) for one in headlines}
    assert found == SCORES[model]
    for headline in headlines:
        assert headline.coverage == 1 and headline.settings[0].dataset_name == headline.suite.default_dataset
        assert not {"old_scorer", "old_loop"} & {finding.code for finding in headline.findings}
