"""What CodeReach costs on hf: `python -m benchmarks.reach tokens`, `speed` or `memory`."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from benchmarks.hf_run import measure
from benchmarks.random_models import SHAPES, save_random_model
from benchmarks.scripted import jobs_of
from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.core.exchange import Request

BASE_MODEL = "HuggingFaceTB/SmolLM2-135M"
TASKS = ["codereach_signature", "codereach_call"]


def first_context(length: str, dataset: str | None) -> list[Request]:
    """Return the requests of all the samples of one context, without those for its twin."""
    jobs = jobs_of(TASKS, None, lengths=length, dataset=dataset)
    requests = (job.start().request for job in jobs if job.entry.context_id == jobs[0].entry.context_id)
    return [request for request in requests if request]


def cpu_seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def tokens(args: argparse.Namespace) -> None:
    jobs = jobs_of(TASKS, None, dataset=args.dataset)
    contexts = {job.entry.context_id: job.entry.prompt_tokens or 0 for job in jobs}
    print(f"{len(jobs)} samples in {len(contexts)} contexts: {2 * sum(contexts.values()):,} tokens with their twins")


def speed(args: argparse.Namespace) -> None:
    """Stock `loglikelihood` reads the context anew for each probe, so it is timed on a few, evenly spread."""
    import torch
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    layers = {"num_hidden_layers": args.layers} if args.layers else {}
    lm, requests = HFLM(args.model, dtype=args.dtype, device="cpu", **layers), first_context("8k", args.dataset)
    context, probes = requests[0].messages[0]["content"] or "", requests[0].continuation
    list(open_backend(lm).generate([replace(requests[0], messages=[{"role": "user", "content": "# Warm up."}])]))
    ours, replies = cpu_seconds(lambda: dict(open_backend(lm).generate(requests)))
    ids = torch.tensor([lm.tok_encode(context + probes)])
    with torch.no_grad():
        bare, _ = cpu_seconds(lambda: lm.model.base_model(ids, use_cache=False))
    spans = sorted(span for request in requests for span in request.targets)
    chosen = [spans[(2 * number + 1) * len(spans) // (2 * args.probes)] for number in range(args.probes)]
    pairs = [Instance("loglikelihood", {}, (context + probes[:start], probes[start:end]), 0) for start, end in chosen]
    stock = cpu_seconds(lambda: lm.loglikelihood(pairs, disable_tqdm=True))[0] / len(pairs)
    print(f"{replies[0].sent_tokens} tokens, {len(requests)} samples, {len(spans)} probes; CPU seconds:")
    print(f"ours {ours:.1f}; the model's body alone {bare:.1f}, so {ours / bare:.2f}x")
    print(f"stock {stock:.1f} a probe, timed on {len(pairs)}: {stock * len(spans) / ours:.0f}x ours for them all")


def memory(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(folder, args.shape, 131072, vocab_size=150_000)
        for python in filter(None, (sys.executable, args.beside)):
            seconds, peak, (doc,) = measure(python, folder, TASKS[:1], {"lengths": "128k", "dataset": args.dataset})
            outcome = f"{doc['prompt_tokens']:,} tokens, {doc['status']}"
            print(f"{python}: {outcome}; {seconds:.0f} CPU seconds, and {peak:.2f} GB at the peak")


def main() -> None:
    measures = {"tokens": tokens, "speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--model", default=BASE_MODEL)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--layers", type=int, help="keep only the first so many, to save time")
    parser.add_argument("--dataset")
    parser.add_argument("--shape", choices=SHAPES, default="tiny-shared-kv", help="of the random model for `memory`")
    parser.add_argument("--beside", metavar="PYTHON", help="of another release of the plugin, for `memory`")
    parser.add_argument("--probes", type=int, default=2, help="on which stock `loglikelihood` is timed")
    args = parser.parse_args()
    measures[args.measure](args)


if __name__ == "__main__":
    main()
