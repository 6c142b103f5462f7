"""The input bill with cache breakpoints and without: `python -m benchmarks.billing`. It does not depend on load."""

from __future__ import annotations

import argparse
import functools
import os
from collections.abc import Sequence
from typing import Any

from benchmarks.billing_server import BillingServer, Block
from benchmarks.scripted import AGENT_TASKS, SHARING_TASKS, SMALL_MODEL, evaluate, jobs_of, lexical_replies
from lm_eval_longcode.core.bill import PROMPT_LINES, Prices
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.tokens import load_tokenizer
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.runner.planning import Cell, Limits, plan, stored_sizes
from lm_eval_longcode.suites.tasks import parse_task

TASKS = [*SHARING_TASKS, "longcodeu_ldu"]
PROVIDERS = {
    "Anthropic": ("anthropic-chat", "model=claude,base_url={url}/v1/messages"),
    "OpenAI": ("local-chat-completions", "model=gpt-5.6,base_url={url}/v1/chat/completions"),
}


def run(server: BillingServer, provider: str, tasks: list[str], prompt_cache: str, limit: int | None) -> BillingServer:
    backend, arguments = PROVIDERS[provider]
    with server:
        model: dict[str, Any] = {"model_args": f"{arguments.format(url=server.url)},num_concurrent=8"}
        evaluate(backend, tasks, {"prompt_cache": prompt_cache}, limit=limit, **model)
    return server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, help="samples of each task (default: all)")
    parser.add_argument("--price", type=float, default=2.5, help="of a million input tokens")
    args = parser.parse_args()
    os.environ["ANTHROPIC_API_KEY"] = os.environ["OPENAI_API_KEY"] = "none"
    encode = load_tokenizer(SMALL_MODEL)
    count = functools.cache(lambda text: len(encode(text)))

    # The dataset has counted each whole prompt, so only the questions need counting here.
    jobs = sorted(jobs_of(TASKS, args.limit), key=lambda job: job.entry.context_id)
    prompt_tokens = {hash(job.dataset.load(job.entry).prompt): job.tokens for job in jobs}

    def count_one_turn(blocks: Sequence[Block]) -> list[int]:
        later = [count(block.text) for block in blocks[1:]]
        return [prompt_tokens[hash("".join(block.text for block in blocks))] - sum(later), *later]

    replies = lexical_replies(AGENT_TASKS, args.limit)

    def agent(blocks: Sequence[Block]) -> str:
        return replies[blocks[0].text][sum(block.role == "assistant" for block in blocks)]

    sizes = stored_sizes(choose(map(parse_task, TASKS), Options(), args.limit))
    prices = Prices.of(Options(price=args.price))
    assert prices is not None
    planned = prices.cost(sum(plan(sizes, Limits(template_tokens=32)).values(), Cell()).high, PROMPT_LINES)
    print(f"plan, longcodeu: {planned:.2f}", flush=True)
    for provider in PROVIDERS:
        off, on = (
            run(BillingServer(lambda blocks: "No.", count_one_turn), provider, TASKS, setting, args.limit).bill
            for setting in ("off", "on")
        )
        cost = args.price / 1e6
        print(
            f"{provider}, longcodeu: {on * cost:.2f} with cache breakpoints, {off * cost:.2f} without, {off / on:.2f}x"
        )
        server = BillingServer(agent, lambda blocks: [count(block.text) for block in blocks])
        tokens = run(server, provider, AGENT_TASKS, "on", args.limit).tokens
        print(
            f"{provider}, graphcode: {tokens['read'] / tokens.total():.1%} of {tokens.total()} prompt tokens read from "
            f"the cache, of {server.repeated_tokens / tokens.total():.1%} that repeat an earlier turn, "
            f"in {sum(map(len, replies.values()))} turns of {len(replies)} episodes"
        )


if __name__ == "__main__":
    main()
