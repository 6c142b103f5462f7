"""The tool that searches a whole tree."""

import random
import re
import time

import pytest

from lm_eval_longcode.agent.tools import Call
from lm_eval_longcode.suites.ways import LADDER_AGENT

FILES = {
    "shop/till.py": "import tax\n\n\ndef ring():\n    return tax.rate()\n",
    "shop/tax.py": "def rate():\n    return 7\n",
    "shopping/list.py": "rate = 1",
    "shop/empty.py": "",
    "big/values.py": "".join(f"value_{n} = {n}\n" for n in range(1, 1501)),
    "slow/a.py": ("a" * 60 + "!\n") * 2000,
}


def search(files=FILES, **arguments):
    return LADDER_AGENT.open_toolbox(files).run(Call("search_code", arguments))


def test_it_searches_the_tree_a_folder_or_a_file():
    in_shop = "shop/tax.py:1: def rate():\nshop/till.py:5:     return tax.rate()"
    assert search(pattern="rate") == in_shop + "\nshopping/list.py:1: rate = 1"
    assert search(pattern="rate", path="./shop/") == in_shop
    assert search(pattern=r"^\s*def ", path="shop/till.py") == "shop/till.py:4: def ring():"
    assert search(pattern=r"ring\(\):\s+return") == "No line matches."


def test_the_pages_together_hold_each_match_once():
    lines, start = [], 1
    while start:
        page = search(pattern="value", start=start)
        assert len(page) <= 8000
        lines += re.findall(r"^big/values.py:(\d+): ", page, re.MULTILINE)
        more = re.search(r"start=(\d+)\.\]$", page)
        start = more and int(more[1])
    assert lines == [str(number) for number in range(1, 1501)]
    assert search(pattern="value", start=1501) == "There are fewer than 1501 matches."


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"pattern": "ring("}, "Bad regular expression"),
        ({"pattern": "x", "path": "sho"}, "There is no folder or file sho."),
        ({"pattern": "x", "path": "../shop"}, "outside the repository"),
        ({"pattern": "(a{999}){999}"}, "repeat counts"),
        ({"path": "shop"}, "pattern is missing"),
    ],
)
def test_a_bad_call_is_explained(arguments, error):
    result = search(**arguments)
    assert result.startswith("Error: ") and error in result


def test_a_pattern_that_backtracks_without_end_is_stopped():
    started = time.process_time()
    assert "takes too long" in search(pattern="(a|aa)+$")
    assert time.process_time() - started < 3


def test_it_finds_the_lines_that_a_search_line_by_line_finds():
    rng = random.Random(0)
    pieces = ["a", "b", " ", r"\s*", r"\s+", "^", "$", ".*", "[^b]*", r"\b", "(?:a|b )", "b?"]
    for _ in range(300):
        lines = ["".join(rng.choices("ab c", k=rng.choice([0, 1, 3, 40]))) for _ in range(rng.choice([1, 5, 250]))]
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        found = search({"f": "\n".join(lines) + "\n"}, pattern=pattern)
        wanted = [number for number, line in enumerate(lines, 1) if re.search(pattern, line)]
        assert [int(n) for n in re.findall(r"^f:(\d+): ", found, re.MULTILINE)] == wanted, pattern
