"""Replies of 1 MB, as a model that is stuck in a loop writes them."""

from __future__ import annotations

import time
from collections.abc import Callable

from lm_eval_longcode.agent.call_parsing import find_written_calls
from lm_eval_longcode.agent.wording import AGENT_RULES
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.scoring.replies import final_text
from lm_eval_longcode.suites import KINDS

ADD = "def add(a, b):\n    total = a + b\n    return total"
GOLD = {
    "cu_p": ["add"],
    "cu_dfa": ["total = a + b"],
    "dra_t1": [ADD],
    "ldu": ["Adds two numbers."],
    "upstream_1hop": ["add"],
}
LOOPS: dict[str, Callable[[int], str]] = {
    "functions": lambda n: f"###### function_{n} ######\n{ADD}\n",
    "namesakes": lambda n: f"def add(a, b):\n    return {n}\n",
    "one body": lambda n: f"    x{n} = total + {n}\n" if n else "def add(a, b):\n",
    "nested loops": lambda n: " " * (n % 60 + 1) + "for a in b:\n" if n else "def add(a, b):\n",
    "brackets": lambda n: "([" * 50 if n else "def add(a, b):\n    return ",
    "names": lambda n: f"name{n}, " if n else "<answer>Function_names = [",
    "lines": lambda n: f"###### The extracted code line ######\ntotal = {n}\n",
    "words": lambda n: "the sum of it ",
    "tags": lambda n: '<answer>"<think><tool_call>```\n',
    "a list that is no list": lambda n: f"a.b{n}()\n",
    "spaces": lambda n: " " * 999 + "#",
    "restarts": lambda n: f"Wait, the right one is:\n###### function_1 ######\n```python\n{ADD}\n```\n",
    "line numbers": lambda n: f"{n}: def add(a, b):\n" if n % 9 == 0 else f"{n}:     total = {n}\n",
    "JSON": lambda n: f'{{"name": "add{n}", "source": "def add(a, b):\\n    total = {n}"}},\n' if n else "[",
    "type arguments": lambda n: f"Vec<Map<K, V{n}>::push, a<b, " if n else "<answer>[",
    "end tokens": lambda n: "<|im_end|>\n",
    "calls": lambda n: f'<invoke name="read_file">call:read_file{{path:{n},read_file(path={{"path": "\\b\n',
    "quoted functions": lambda n: f"`def add{n}(a):\n    return a\n" if n % 99 == 0 else "    total = a\n",
    "line ends": lambda n: "\n" * 99 + "-",
}


def runaway_reply(loop: str) -> str:
    pieces: list[str] = []
    size = 0
    while size < 1_000_000:
        pieces.append(LOOPS[loop](len(pieces)))
        size += len(pieces[-1])
    return "".join(pieces)


def slowest_seconds(loop: str) -> float:
    """Return the CPU time of the slowest reader, of answers or of tool calls, on this kind of reply."""
    reply = runaway_reply(loop)
    slowest = 0.0
    for kind, gold in GOLD.items():
        start = time.process_time()
        KINDS[kind].grade(reply, Gold(gold))
        slowest = max(slowest, time.process_time() - start)
    start = time.process_time()
    find_written_calls(final_text(reply), AGENT_RULES)
    return max(slowest, time.process_time() - start)
