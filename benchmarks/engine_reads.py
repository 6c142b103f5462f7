"""How often a real vLLM engine reads a text: `python -m benchmarks.engine_reads`, in an environment that has vLLM.

That does not depend on a model's weights, so the model is tiny. CodeReach's bits are compared with those of `hf`.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from collections.abc import Sequence
from typing import Any
from unittest import mock

from benchmarks.random_models import SHAPES, save_random_model
from benchmarks.scripted import SHARING_TASKS, evaluate

WINDOW = 8192


def main() -> None:
    from lm_eval.models.huggingface import HFLM
    from lm_eval.models.vllm_causallms import VLLM

    from lm_eval_longcode.backends.vllm import Call, VllmBackend

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="tiny-sliding")
    parser.add_argument("--replicas", type=int, default=1)
    args = parser.parse_args()
    ask = VllmBackend._ask
    sent: Counter[str] = Counter()
    read: Counter[str] = Counter()

    def counting(backend: VllmBackend, calls: Sequence[Call], ranks: Sequence[int]) -> list[tuple[int, Any]]:
        answers = ask(backend, calls, ranks)
        for call, rank, (cached, output) in zip(calls, ranks, answers, strict=True):
            is_scored = call.parameters.prompt_logprobs is not None
            label = f"{'texts' if is_scored else 'prompts'} on replica {rank}"
            unread = len(call.ids) - output.num_cached_tokens
            sent[label] += len(call.ids)
            read[label] += unread + (call.context and call.context - cached)
            read["rows of logits"] += unread * is_scored
        return answers

    def probes(results: dict[str, Any]) -> list[float]:
        docs = [row["doc"] for row in results["samples"]["codereach_signature"]]
        return [probe[key] for doc in docs for probe in doc["probes"] for key in ("bits", "twin_bits")]

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(VllmBackend, "_ask", counting):
        save_random_model(folder, args.shape, WINDOW, initializer_range=0.2)
        settings = {"enforce_eager": True, "max_model_len": WINDOW, "data_parallel_size": args.replicas}
        lm = VLLM(folder, dtype="float32", batch_size=1, **settings)
        options, more = {"lengths": "2k,8k"}, {"limit": 2, "log_samples": True}
        tasks = [*SHARING_TASKS, "codereach_signature"]
        ours = evaluate(lm, tasks, options, gen_kwargs={"max_gen_toks": 3}, **more)
        theirs = evaluate(HFLM(folder, device="cpu", dtype="float32"), ["codereach_signature"], options, **more)
        if args.replicas == 1:  # Python would wait for the engine's process at its exit.
            lm.model.llm_engine.engine_core.shutdown()
    for label in sorted(sent):
        print(f"{label}: {sent[label]:,} tokens sent, {read[label]:,} read")
    differences = [abs(one - other) for one, other in zip(probes(ours), probes(theirs), strict=True)]
    print(
        f"{read['rows of logits']:,} rows of logits; {len(differences)} targets within {max(differences):.5f} bit of hf"
    )


if __name__ == "__main__":
    main()
