"""The hf backend with its KV cache reused and not: `python -m benchmarks.hf_cache`."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.scripted import SHARING_TASKS, SMALL_MODEL, jobs_of
from lm_eval_longcode.core.exchange import Reply, Request


@dataclass
class Cost:
    seconds: float = 0
    prefill_seconds: list[float] = field(default_factory=list)  # of each prompt
    replies: list[Reply] = field(default_factory=list)

    def add_next(self, replies: Iterator[tuple[int, Reply]], model: Any) -> None:
        """Time the next reply, and the model's first pass, which reads the prompt."""
        pass_ends: list[float] = []
        hook = model.register_forward_hook(lambda *_: pass_ends.append(time.perf_counter()))
        start = time.perf_counter()
        self.replies.append(next(replies)[1])
        self.seconds += time.perf_counter() - start
        self.prefill_seconds.append(pass_ends[0] - start)
        hook.remove()

    def __str__(self) -> str:
        first, *others = self.prefill_seconds
        return (
            f"{self.seconds:.1f} s: {first:.1f} s for the first prompt, {sum(others):.1f} s for the others, "
            f"{self.seconds - first - sum(others):.1f} s for the replies"
        )


def main() -> None:
    from lm_eval.models.huggingface import HFLM

    from lm_eval_longcode.backends import open_backend

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--reply-tokens", type=int, default=8)
    args = parser.parse_args()
    lm = HFLM(args.model, dtype="float32", device=args.device)
    first_requests = (job.start().request for job in jobs_of(SHARING_TASKS, 1, lengths="8k"))
    requests = [replace(request, max_tokens=args.reply_tokens) for request in first_requests if request]
    list(open_backend(lm).generate([Request([{"role": "user", "content": "Warm up. " * 100}], 2)]))

    # The two take turns, so that other load on the machine weighs on both alike. A new backend has no cache.
    reused = Cost()
    fresh = Cost()
    shared_replies = open_backend(lm).generate(requests)
    for request in requests:
        fresh.add_next(open_backend(lm).generate([request]), lm.model)
        reused.add_next(shared_replies, lm.model)
    tokens, cached = (sum(reply.usage[key] for reply in reused.replies) for key in ("prompt_tokens", "cached_tokens"))
    print(
        f"{len(requests)} questions, {tokens} prompt tokens, {cached} reused: {tokens / (tokens - cached):.2f}x fewer"
    )
    print(f"with reuse, {reused}\nwithout, {fresh}")
    print(f"{fresh.seconds / reused.seconds:.2f}x faster")
    if [reply.text for reply in reused.replies] != [reply.text for reply in fresh.replies]:
        raise SystemExit("The replies differ.")
    print("The replies are the same.")


if __name__ == "__main__":
    main()
