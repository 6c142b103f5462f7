"""Scores tokens with vLLM's `prompt_logprobs`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.harness import compat
from lm_eval_longcode.harness.backends.likelihood import Reading, TokenScore


def score_batch(lm: Any, batch: Mapping[int, Reading], skips_contexts: bool) -> Iterator[tuple[int, Reply]]:
    """vLLM computes logits for every token that it reads.

    With `skips_contexts` it first reads the contexts into its prefix cache, and then computes the logits of the rest.
    """
    from vllm import SamplingParams

    settings: dict[str, Any] = {"temperature": 0, "max_tokens": 1, "detokenize": False}
    if skips_contexts:
        contexts = [reading.ids[: reading.positions[0] - 1] or reading.ids[:1] for reading in batch.values()]
        compat.vllm_generate(lm, contexts, [SamplingParams(**settings)] * len(batch))
        settings["skip_reading_prefix_cache"] = False
    prompts = [reading.ids for reading in batch.values()]
    outputs = compat.vllm_generate(lm, prompts, [SamplingParams(prompt_logprobs=1, **settings)] * len(batch))
    for (index, reading), output in zip(batch.items(), outputs, strict=True):
        if scores := _read_scores(reading, output):
            yield index, reading.reply(scores, {})
        elif skips_contexts:  # The cache held some of the targets too, from an earlier text.
            yield from score_batch(lm, {index: reading}, skips_contexts=False)
        else:
            yield index, Reply(failure="error", detail="vLLM gave no log-probabilities of the prompt.")


def _read_scores(reading: Reading, output: Any) -> dict[int, TokenScore] | None:
    """Return None unless vLLM has computed every target. The rows of cached tokens are missing, or hold anything."""
    positions = reading.positions
    if (getattr(output, "num_cached_tokens", None) or 0) >= positions[0]:
        return None
    scores = {}
    try:
        for position in positions:
            row = output.prompt_logprobs[position - len(reading.ids)]
            logprob = row[reading.ids[position]].logprob
            scores[position] = TokenScore(logprob, logprob >= max(token.logprob for token in row.values()))
    except (LookupError, TypeError):
        return None
    return scores
