"""One run of `simple_evaluate` on hf, with its CPU time and peak memory. It runs under any release of the plugin."""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import time
from typing import Any, NamedTuple

MEMORY_LIMIT = 12 * 10**9  # bytes, so that a run which needs far more fails and the machine does not


class Measured(NamedTuple):
    seconds: float
    peak_gb: float
    docs: list[dict[str, Any]]


def measure(python: str, folder: str, tasks: list[str], options: dict[str, Any], **arguments: Any) -> Measured:
    """Run the first sample of each task in a process of that Python's."""
    command = [python, "-I", __file__, json.dumps([folder, tasks, options, arguments])]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Measured(*json.loads(printed.splitlines()[-1]))


def _run(folder: str, tasks: list[str], options: dict[str, Any], arguments: dict[str, Any]) -> Measured:
    from lm_eval import simple_evaluate
    from lm_eval.models.huggingface import HFLM
    from lm_eval.tasks import TaskManager

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    lm, manager = HFLM(folder, device="cpu", dtype="float32"), TaskManager(metadata=options)
    start = time.process_time()
    results = simple_evaluate(lm, tasks=tasks, task_manager=manager, limit=1, **arguments)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB.
    return Measured(seconds, peak, [row["doc"] for task in tasks for row in results["samples"][task]])


if __name__ == "__main__":
    print(json.dumps(_run(*json.loads(sys.argv[1]))))
