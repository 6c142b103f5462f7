"""Every suite through each interface: `python -m benchmarks.interfaces [SUITE ...]`.

The model is one tiny random layer, so that our own share of the CPU time shows. `LongcodeCallback` calls what
`evaluate_model` does, and benchmarks.training times it in a trainer.
"""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from lm_eval import simple_evaluate
from lm_eval.models.huggingface import HFLM

from benchmarks.random_models import save_random_model
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.training import evaluate_model

SUITES = ("longcodeu", "graphcode", "codeladder", "codereach")
SIZES = ((1, "8k"), (8, "32k"))  # the samples of each task, and their length
GEN_KWARGS = {"max_gen_toks": 8}


def command_seconds(folder: str, suite: str, limit: int, options: dict[str, Any]) -> float:
    command = [str(Path(sys.executable).with_name("lm_eval")), "--model", "hf", "--device", "cpu", "--tasks", suite]
    command += ["--model_args", f"pretrained={folder},dtype=float32", "--limit", str(limit)]
    command += ["--metadata", json.dumps(options), "--gen_kwargs", json.dumps(GEN_KWARGS)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def timed(model: Any, work: Callable[[], object]) -> str:
    """Return the CPU seconds of the work, and those of them outside the model's forward passes."""
    marks: list[float] = []
    hooks = [
        model.base_model.register_forward_pre_hook(lambda *_: marks.append(-time.process_time())),
        model.base_model.register_forward_hook(lambda *_: marks.append(time.process_time())),
    ]
    start = time.process_time()
    work()
    seconds = time.process_time() - start
    for hook in hooks:
        hook.remove()
    return f"{seconds:.1f} ({seconds - sum(marks):.1f})"


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(folder, "tiny", 32768)
        lm = HFLM(folder, device="cpu", dtype="float32")
        for suite in sys.argv[1:] or SUITES:
            for limit, length in SIZES:
                options: dict[str, Any] = {"lengths": length, "sanity_checks": "warn"}
                given: dict[str, Any] = {"limit": limit, "gen_kwargs": GEN_KWARGS}
                in_harness = partial(simple_evaluate, lm, tasks=[suite], metadata=options, **given)
                in_training = partial(evaluate_model, lm.model, lm.tokenizer, suite, **given, **options)
                times = [timed(lm.model, work) for work in (in_harness, in_training, in_training)]
                rows.append(
                    [suite, f"{limit} at {length}", f"{command_seconds(folder, suite, limit, options):.1f}", *times]
                )
    print("CPU seconds; in brackets, those outside the model's layers")
    print(
        markdown(["Suite", "Samples a task", "lm_eval", "simple_evaluate", "evaluate_model", "its second call"], rows)
    )


if __name__ == "__main__":
    main()
