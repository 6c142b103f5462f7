"""CodeLadder against an instant server that gives perfect replies: `python -m benchmarks.ladder`."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from benchmarks.overhead import Case, make_cases, run
from lm_eval_longcode.datasets import Sample, open_dataset


def perfect_case(sample: Sample) -> Case:
    # A question is never so dense that it has a token for every two characters, so this errs low.
    shared = (sample.entry.prompt_tokens or 0) - len(sample.question) // 2
    return Case(sample.entry, shared, sample.reference, sample.gold, sample.neutral)


def group_scores(folder: Path) -> Mapping[str, float]:
    (file,) = folder.rglob("results*.json")
    results = json.loads(file.read_text())["results"]["codeladder"]
    return {name: value for name, value in results.items() if name.endswith(",none") and "stderr" not in name}


def main() -> None:
    cases = make_cases("ladder2", open_dataset("ladder2").kinds(), perfect_case)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        default = run("default lengths", folder, cases, "--tasks", "codeladder")
        print(f"prompt tokens / prefill: {default.prefill_ratio:.1f}")
        whole = run("all lengths", folder, cases, "--tasks", "codeladder", "--metadata", '{"lengths": "all"}')
        print(f"memory: {whole.memory:.0f} MB; logs: {whole.logs:.1f} MB")
        scores = group_scores(folder / "all lengths")
    wrong = {name: value for name, value in scores.items() if value != (0 if name.startswith("unparsed") else 1)}
    if wrong or not scores:
        raise SystemExit(f"Perfect replies did not get perfect scores: {wrong}")
    print(f"perfect replies are perfect under all {len(scores)} result keys")


if __name__ == "__main__":
    main()
