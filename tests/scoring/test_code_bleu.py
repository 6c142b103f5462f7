"""Our CodeBLEU against the `codebleu` package, on real functions."""

import json
import os
import random
import subprocess
import sys
import tokenize
from collections import Counter

import pytest
import tree_sitter_python
from codebleu import calc_codebleu
from codebleu.dataflow_match import get_data_flow, normalize_dataflow
from codebleu.parser import DFG_python
from tree_sitter import Parser

from dataset_builder.languages.python.outline import parse_ast
from lm_eval_longcode.core.grammars import load_grammar
from lm_eval_longcode.scoring.code_bleu import code_bleu, components, data_flow_edges
from lm_eval_longcode.scoring.functions import find_functions
from tests.support.model_server import samples_of


def normal(source):
    return find_functions(source)[0].text


@pytest.fixture(scope="module")
def pairs():
    rng = random.Random(0)
    sources = [source for sample in samples_of(["sre_t1"], 12, length="8k") for source in sample.gold]
    functions = [normal(source) for source in sources]
    near = [normal("\n".join(ln for ln in text.split("\n") if "def " in ln or rng.random() > 0.15)) for text in sources]
    return [*zip(near, functions, strict=True), *zip(functions[1:], functions, strict=False)]


@pytest.mark.network
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the package's own values change with 3.12's tokenize")
def test_ngram_and_syntax_components_equal_the_packages(pairs, monkeypatch):
    monkeypatch.setattr(
        "codebleu.codebleu.get_tree_sitter_language", lambda _: load_grammar(tree_sitter_python.language())
    )
    assert sum(parse_ast(candidate) is not None for candidate, _ in pairs) > 60
    for candidate, reference in pairs:
        theirs, ours = calc_codebleu([reference], [candidate], "python"), components(candidate, reference)
        assert ours[:2] == (theirs["ngram_match_score"], theirs["weighted_ngram_match_score"])
        # Where a lost bracket leaves a string at the start of a statement, the package takes it for a docstring.
        # Its count of subtrees depends on the grammar's version where there is an operator of two words.
        if parse_ast(candidate) and " is not " not in reference and " not in " not in reference:
            assert ours.syntax == theirs["syntax_match_score"]


def test_the_three_changes():
    flowing, still = "def f(a):\n    b = a + 1\n    return b", "def f():\n    print(1, 2)\n    return 3"
    no_match = components(still, flowing)
    assert no_match.dataflow == 0 and code_bleu(still, flowing) == pytest.approx(sum(no_match) / 4)
    no_flow = components(flowing, still)
    assert no_flow.dataflow is None and code_bleu(flowing, still) == pytest.approx(sum(no_flow[:3]) / 3)
    assert (code_bleu("", flowing), code_bleu("def f(): pass", "def f(): pass")) == (0, 1)


@pytest.mark.network
def test_scores_do_not_depend_on_pythons_tokenizer(pairs, monkeypatch):
    """From 3.12 on it gives an f-string in pieces, and refuses more of what is no Python."""
    before = [code_bleu(*pair) for pair in pairs]
    monkeypatch.setattr(tokenize, "generate_tokens", lambda readline: iter(()))
    assert [code_bleu(*pair) for pair in pairs] == before


@pytest.mark.network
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


@pytest.mark.parametrize(
    ("candidate", "reference", "expected"),
    [
        (
            "def f(a, b):\n    c = a is not None\n    return c",
            "def f(a, b):\n    c = a is not b\n    d = c not in b\n    return d",
            0.376360242,
        ),
        (
            "def f(s, x):\n    s.y = x not in s\n    return [i for i in x if i is not s]",
            "def f(s, x):\n    s.y = x in s\n    z = [i for i in x if i is not s]\n    return z",
            0.586431405,
        ),
        ("def f(s, x):\n    s.y = 'é'\n    return x", "def f(s, x):\n    s.y = x\n    return x", 0.393637981),
    ],
)
def test_scores_do_not_depend_on_the_grammars_version(candidate, reference, expected):
    """The values are those of tree-sitter-python 0.21 with the package's own data-flow pass."""
    assert code_bleu(candidate, reference) == pytest.approx(expected, abs=1e-9)


@pytest.mark.network
def test_data_flow_equals_the_packages(pairs):
    parser = Parser(load_grammar(tree_sitter_python.language()))
    codes = {code for pair in pairs for code in pair if " is not " not in code and " not in " not in code}
    assert len(codes) > 30
    for code in codes:
        flow = get_data_flow(code, [parser, DFG_python])
        flow = normalize_dataflow([(*edge[:3], sorted(edge[3]), edge[4]) for edge in flow])
        expected = Counter(
            (int(name[4:]), relation, *(int(p[4:]) for p in parents)) for name, relation, parents in flow
        )
        assert data_flow_edges(parser.parse(code.encode()).root_node, code) == expected
