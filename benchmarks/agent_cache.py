"""The share of an agent's prompts that a real engine serves from its cache: `python -m benchmarks.agent_cache`.

That share does not depend on a model's weights, so the engine runs a tiny model with random ones. The replies of the
`lexical` baseline, which really calls tools, take the place of its own. So the cache lacks them, which errs low.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from benchmarks.random_models import save_random_model
from benchmarks.scripted import AGENT_TASKS, jobs_of, lexical_replies
from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.backends.base import Backend
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.runner.scheduling import run_jobs

WINDOW = WINDOWS["128k"]
ENGINES: dict[str, dict[str, Any]] = {
    "hf": {"device": "cpu", "max_length": WINDOW},
    "vllm": {"enforce_eager": True, "max_model_len": WINDOW, "block_size": 32},
}


def scripted_agent(lm: Any, scripts: dict[str, list[str]]) -> Backend:
    """Return a backend that has its engine read each prompt, and then gives the script's reply."""
    backend = open_backend(lm)
    read = backend.generate

    def generate(requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        for index, reply in read([replace(request, max_tokens=1) for request in requests]):
            first, *rest = requests[index].messages
            turn = sum(message["role"] == "assistant" for message in rest)
            yield index, replace(reply, text=scripts[first["content"] or ""][turn], finish_reason="stop")

    backend.generate = generate  # type: ignore[method-assign]
    return backend


def main() -> None:
    from lm_eval.api.registry import get_model

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=ENGINES, default="hf")
    parser.add_argument("--limit", type=int, help="episodes of each task (default: all)")
    args = parser.parse_args()
    scripts = lexical_replies(AGENT_TASKS, args.limit)
    jobs = jobs_of(AGENT_TASKS, args.limit)
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(folder, "tiny", WINDOW)
        lm = get_model(args.engine)(folder, dtype="float32", **ENGINES[args.engine])
        try:
            run_jobs(jobs, scripted_agent(lm, scripts))
        finally:
            if args.engine == "vllm":  # Python would wait for the engine's process at its exit.
                lm.model.llm_engine.engine_core.shutdown()
    turns = sum(job.record.turns or 0 for job in jobs)
    if turns != sum(map(len, scripts.values())):
        raise SystemExit("The episodes did not run as the baseline's did.")
    usage = sum((Counter(job.record.usage) for job in jobs), Counter[str]())
    print(
        f"{args.engine}: {usage['cached_tokens'] / usage['prompt_tokens']:.1%} of {usage['prompt_tokens']} prompt "
        f"tokens came from the cache, in {turns} turns of {len(jobs)} episodes"
    )


if __name__ == "__main__":
    main()
