"""CodeReach's gain beside the plain bits per byte of the same contexts, for two models with one tokenizer.

`python -m benchmarks.reach_bits run FOLDER ARGUMENTS` is `lm_eval ARGUMENTS` for `--model hf`. It also applies the
model's head to every position of each true context. `python -m benchmarks.reach_bits compare FOLDER FOLDER TASK
LENGTH` gives both measures, each with a paired t-test on the same number of pairs.
"""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest import mock

from lm_eval_longcode.backends.hf import HfBackend
from lm_eval_longcode.backends.likelihood import Reading
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.runner.jobs import Job

PLAIN_FILE = "plain_bits.json"
ROWS = 512  # of logits at once


def run(folder: Path, arguments: Sequence[str]) -> None:
    from lm_eval.__main__ import cli_evaluate

    start_job, tokenize, score = Job.start, HfBackend._tokenize, HfBackend._score_reading
    contexts: dict[str, str] = {}  # the id of each true context, by its text's hash
    plain: dict[str, list[tuple[float, int]]] = {}  # by context: the bits and bytes of each token but the first
    current = ""  # the context that is being scored

    def starting(job: Job) -> Any:
        episode = start_job(job)
        sample: Sample = episode.sample
        contexts[text_hash(sample.context)] = sample.entry.context_id
        return episode

    def tokenizing(backend: HfBackend, request: Request) -> Reading:
        nonlocal current
        current = request.messages[-1]["content"] or ""
        return tokenize(backend, request)

    def scoring(backend: HfBackend, reading: Reading) -> Reply:
        states: list[Any] = []
        with backend.lm.model.base_model.register_forward_hook(lambda _, __, output: states.append(output[0][0])):
            reply = score(backend, reading)
        if context_id := contexts.get(text_hash(current)):
            plain[context_id] = plain_bits(backend.lm, states, reading.ids[1 : len(backend.lm.tok_encode(current))])
        return reply

    sys.argv = ["lm_eval", *arguments, "--log_samples", "--output_path", str(folder)]
    with (
        mock.patch.object(Job, "start", starting),
        mock.patch.multiple(HfBackend, _tokenize=tokenizing, _score_reading=scoring),
    ):
        cli_evaluate()
    (folder / PLAIN_FILE).write_text(json.dumps(plain))


def plain_bits(lm: Any, states: Sequence[Any], tokens: list[int]) -> list[tuple[float, int]]:
    """Return the bits and bytes of each token. The tokenizer must be byte-level, and the head unscaled."""
    import torch

    hidden, bits = torch.cat(list(states))[: len(tokens)], []
    with torch.no_grad():
        for rows, expected in zip(hidden.split(ROWS), torch.tensor(tokens).split(ROWS), strict=True):
            losses = torch.nn.functional.cross_entropy(lm.model.lm_head(rows).float(), expected, reduction="none")
            bits += (losses / math.log(2)).tolist()
    return list(zip(bits, map(len, lm.tokenizer.convert_ids_to_tokens(tokens)), strict=True))


def read_samples(folder: Path, task: str, length: str) -> dict[str, dict[str, Any]]:
    lines = [line for file in folder.rglob(f"samples_{task}_*.jsonl") for line in file.read_text().splitlines()]
    docs = [json.loads(line)["doc"] for line in lines]
    return {doc["id"]: doc for doc in docs if doc["length"] == length and doc["status"] == "ok"}


def stretches(folder: Path, context_ids: Sequence[str], count: int) -> list[float]:
    """Cut the contexts into `count` stretches with as many tokens each, and return their bits per byte."""
    plain = json.loads((folder / PLAIN_FILE).read_text())
    tokens = [token for context_id in context_ids for token in plain[context_id]]
    parts = [tokens[len(tokens) * number // count : len(tokens) * (number + 1) // count] for number in range(count)]
    return [sum(bits for bits, _ in part) / sum(size for _, size in part) for part in parts]


def compare(first: Path, second: Path, task: str, length: str) -> None:
    from scipy.stats import ttest_rel

    docs = [read_samples(folder, task, length) for folder in (first, second)]
    ids = sorted(docs[0].keys() & docs[1].keys())
    context_ids = sorted({docs[0][sample_id]["context_id"] for sample_id in ids})
    print(f"{task} at {length}: {len(ids)} samples in {len(context_ids)} contexts")
    measures = {
        "gain": [[of_run[sample_id]["scores"]["score"] for sample_id in ids] for of_run in docs],
        "plain bits per byte": [stretches(folder, context_ids, len(ids)) for folder in (first, second)],
    }
    for name, (one, other) in measures.items():
        test = ttest_rel(one, other)
        print(f"{name}: {fmean(one):.3f} against {fmean(other):.3f}; t = {test.statistic:.1f}, p = {test.pvalue:.2g}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", out, *rest]:
            run(Path(out), rest)
        case ["compare", one_folder, other_folder, task_name, length_name]:
            compare(Path(one_folder), Path(other_folder), task_name, length_name)
        case _:
            raise SystemExit(__doc__)
