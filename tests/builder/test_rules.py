"""The builder's rules for Python text: docstrings, cuts and data flow."""

import ast

import numpy as np
import pytest

from dataset_builder.analysis.language import CodeTree
from dataset_builder.languages.python import PYTHON
from dataset_builder.languages.python.outline import parse
from dataset_builder.languages.python.units import description_span, read_files
from dataset_builder.suites.longcodeu.context import cuts
from dataset_builder.suites.longcodeu.cu_dfa import bindings
from dataset_builder.suites.longcodeu.dra import pointed_to
from dataset_builder.suites.longcodeu.sre import most_similar, rank
from lm_eval_longcode.core.layout import clean_doc, edited, file_block, mask, split_files


def read(text):
    return read_files(CodeTree(PYTHON, {"m.py": text}))["m.py"]


def test_docstrings_go_and_the_file_still_parses():
    text = '"""M."""\n\nclass A:\n    """A."""\n\ndef f(): "f"\n'
    text += 'def g():\n    r"""G\n    é."""  # noqa\n\n    "x"; y = f"{1}"\n'
    assert read(text).text == 'class A:\n    ...\n\ndef f(): ...\ndef g():\n    ...; y = f"{1}"\n'


def test_a_cut_takes_overloads_the_export_and_the_imports_only_it_used():
    file = read(
        "import os, sys\nfrom typing import overload\nfrom x import (\n    a,\n    b as c,\n    d,\n)\n"
        "try:\n    import fast\nexcept ImportError:\n    pass\n"
        '__all__ = ["keep", "gone"]\n\n'
        "@overload\ndef gone(x: int): ...\n# About it.\ndef gone(x):\n    return os.sep, c, d, fast\n\n"
        "def keep():\n    return sys.argv, a.d\n"
    )
    text = edited(file.data, cuts(file, [file.units[0]]))
    assert text == (
        "import sys\nfrom x import (\n    a,\n)\ntry:\n    ...\nexcept ImportError:\n    pass\n"
        '__all__ = ["keep"]\n\ndef keep():\n    return sys.argv, a.d\n'
    )
    assert ast.parse(text)


def bound_lines(body):
    source = "def f(p):\n" + "".join(f"    {line}\n" for line in body.split("\n"))
    found = bindings(parse("m.py", source.encode()).named_children[0])
    return [node.start_point.row for node in found["v"]] if "v" in found else None


def test_every_kind_of_binding_is_found():
    body = (
        "v = 1\nv += 1\nfor a, (v, b) in p: g(v=2)\nwith p as v: pass\nif (v := p): pass\na = v = 3\nv.real\nv: int = 4"
    )
    assert bound_lines(body + "\ntry: pass\nexcept E as v: pass") == [1, 2, 3, 4, 5, 6, 8, 10]


@pytest.mark.parametrize(
    "muddle",
    [
        *("v.append(1)", "x = v.pop()", "v[0] = 1", "v.a.b += 1", "await v.close()", "del v", "global v", "v: int"),
        *("v = (\n    1)", "[v for v in p]", "lambda v: 1", "def g():\n    nonlocal v", "import v", "def v(): pass"),
    ],
)
def test_a_variable_that_readers_could_disagree_on_is_not_asked(muddle):
    assert bound_lines(f"v = 1\nv = 2\n{muddle}") is None


@pytest.mark.parametrize(
    "rest", ["Args:\n        x: y", "Parameters\n    ----------", ":param x: y", "Use it so:\n\n    >>> f()"]
)
def test_a_description_is_the_prose_alone(rest):
    file = read(f'def f():\n    """Returns it: all.\n\n    More.\n\n    {rest}\n    """\n')
    assert file.data[slice(*description_span(file.units[0].function, file.data))] == b"Returns it: all.\n\n    More."


def test_a_docstring_loses_its_margin_alike_on_every_python():
    assert clean_doc("  One.\n\n    Two\n\t three\n  \xa0 four\n    ") == "One.\n\nTwo\n     three\nfour"


def test_the_own_name_is_masked():
    assert mask("Like load_rows, or _load_rows().", "_load_rows") == "Like [this function], or [this function]()."
    assert mask("To load rows, call `load`.", "load") == "To load rows, call `[this function]`."


def test_a_fence_is_longer_than_any_inside():
    text = 'x = """\n````\nFile: fake.py\n```python\n"""'
    assert split_files(f"{file_block('a.py', text)}\n\n{file_block('b.py', 'y')}") == [("a.py", text), ("b.py", "y")]


class Ranker:
    """Stands in for an embedder: it ranks functions by the digits in their names, in a given order."""

    def __init__(self, order):
        self.order = order

    def matrix(self, texts):
        return [self.order.index(text[5]) for text in texts]

    def cosines(self, query, matrix):
        return -np.array(matrix)


def function(name, number):
    return f"def {name}(x):\n    y = x + {number}\n    y *= 2\n    return y\n"


def similar(orders=(), second=None, cosines=(0.9, 0.8, 0.7, 0.6, 0.5, 0.3, 0.3), usual=0.2):
    """The digits of gold and of neutral, among f1 to f7. f0 is the anchor, and 20 more have the usual cosine."""
    units = read("".join(second if second and n == 2 else function(f"f{n}", n) for n in range(28))).units
    ranking = rank(units, np.array([1, *cosines, *[usual] * 20]), units[0])
    found = most_similar(ranking._replace(head=ranking.head[:7]), "", [Ranker(order) for order in orders])
    return ["".join(unit.name.strip("_f") for unit in part) for part in found]


def test_similarity_gold_is_what_all_the_embedders_put_in_their_top_five():
    assert similar() == ["12345", ""]
    assert similar(["7612345"]) == ["123", "4567"]


@pytest.mark.parametrize(
    "slight", ["def f2(self): return self\n", "def f2(self): ...\n", function("__f2__", 2), function("f2", 6)]
)
def test_a_trivial_special_or_duplicate_function_is_neutral_however_similar(slight):
    assert similar(second=slight) == ["1345", "2"]


def test_a_function_that_barely_stands_out_is_neutral_on_any_embedders_scale():
    assert similar(cosines=(0.9, 0.6, 0.41, 0.39, 0.3, 0.25, 0.25)) == ["123", "45"]
    assert similar(cosines=(0.95, 0.9, 0.86, 0.84, 0.83, 0.81, 0.81), usual=0.8) == ["123", "45"]


@pytest.mark.parametrize(("rivals", "pointed"), [(3, ["publish_task", "retry_task"]), (4, ["retry_task"])])
def test_a_word_that_many_names_hold_points_to_none_of_them(rivals, pointed):
    names = ["publish_task", "retry_task", "flush", *(f"task_{letter}" for letter in "wxyz"[:rivals])]
    anchor, *units = read('def run():\n """Retry the tasks."""\n' + "".join(function(n, 0) for n in names)).units
    assert [unit.name for unit in pointed_to(anchor, units[:3], units)] == pointed
