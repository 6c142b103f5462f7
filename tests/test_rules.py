"""The builder's rules for Python text: docstrings, cuts and data flow."""

import ast

import pytest

from dataset_builder.analysis.dataflow import bindings
from dataset_builder.analysis.descriptions import description_span
from dataset_builder.analysis.syntax import parse
from dataset_builder.analysis.units import read_files
from dataset_builder.longcodeu.context import Context
from dataset_builder.longcodeu.cutting import cuts
from dataset_builder.longcodeu.sre import _most_similar
from lm_eval_longcode.data.splice import edited, mask
from lm_eval_longcode.prompts.contexts import file_block, split_files


def read(text):
    return read_files({"m.py": text})["m.py"]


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
    assert file.data[slice(*description_span(file.units[0]))] == b"Returns it: all.\n\n    More."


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

    def rank(self, query, matrix):
        return sorted(range(len(matrix)), key=matrix.__getitem__)


@pytest.mark.parametrize(
    ("orders", "gold", "neutral"), [(["01234567"], "12345", ""), (["01234567", "07612345"], "123", "4567")]
)
def test_similarity_gold_is_what_all_the_embedders_put_in_their_top_five(orders, gold, neutral):
    file = read("".join(f"def f{n}(): pass\n" for n in range(8)))
    embedders = [Ranker(order) for order in orders]
    matrix = embedders[0].matrix([unit.text for unit in file.units])
    found = _most_similar(Context(None, [file]), file.units[0], "", embedders, matrix)
    assert ["".join(unit.name[1] for unit in units) for units in found] == [gold, neutral]
