"""Our CodeBLEU against the `codebleu` package, on real functions."""

import json
import os
import random
import subprocess
import sys

import pytest
from codebleu import calc_codebleu

from lm_eval_longcode.scoring.code_bleu import code_bleu, components
from tests.support.model_server import samples_of


@pytest.fixture(scope="module")
def pairs():
    rng = random.Random(0)
    functions = [source for sample in samples_of(["sre_t1"], 12, length="8k") for source in sample.gold]
    near = ["\n".join(line for line in source.split("\n") if rng.random() > 0.15) or "x" for source in functions]
    return [*zip(near, functions, strict=True), *zip(functions[1:], functions, strict=False)]


def test_ngram_and_syntax_components_equal_the_packages(pairs):
    assert len(pairs) > 60
    for candidate, reference in pairs:
        theirs, ours = calc_codebleu([reference], [candidate], "python"), components(candidate, reference)
        assert ours[:3] == tuple(theirs[f"{key}_match_score"] for key in ("ngram", "weighted_ngram", "syntax"))


def test_the_three_changes():
    flowing, still = "def f(a):\n    b = a + 1\n    return b", "def f():\n    print(1, 2)\n    return 3"
    no_match = components(still, flowing)
    assert no_match.dataflow == 0 and code_bleu(still, flowing) == pytest.approx(sum(no_match) / 4)
    no_flow = components(flowing, still)
    assert no_flow.dataflow is None and code_bleu(flowing, still) == pytest.approx(sum(no_flow[:3]) / 3)
    assert (code_bleu("", flowing), code_bleu("def f(): pass", "def f(): pass")) == (0, 1)


def test_scores_do_not_depend_on_the_hash_seed(pairs):
    script = (
        "import json, sys; from lm_eval_longcode.scoring.code_bleu import code_bleu;"
        "print([code_bleu(*pair) for pair in json.load(sys.stdin)])"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            input=json.dumps(pairs),
            text=True,
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "123"
    }
    assert len(printed) == 1
