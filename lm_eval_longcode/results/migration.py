"""Puts right what the results and logged samples of version 1 lack or misstate."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.core.exchange import TruncationCheck
from lm_eval_longcode.core.record import Record

SAMPLED_BY_MISTAKE = (
    "This run was sampled at temperature 1.0, although its results said greedy: an earlier lm-eval-longcode sent no "
    "temperature to vLLM. Run it again for greedy numbers."
)
_COUNTING_BACKENDS = ("hf", "hf-auto", "huggingface", "hflm", "vllm")
_NOT_SETTINGS = ("until", "do_sample", "max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")


def with_sent_decoding(results: Mapping[str, Any], task: str) -> dict[str, Any]:
    """Return a task's stored facts, with the decoding that was really sent."""
    config = results["configs"][task]
    facts = dict(config["metadata"]["longcode"])
    if "sampled" in facts or "temperature" not in facts:  # A baseline has no temperature.
        return facts
    asked = config.get("generation_kwargs") or {}
    on_vllm = _backend_name(results).startswith("vllm")
    if on_vllm and "temperature" not in asked and asked.get("do_sample") is not False:
        facts["temperature"] = 1.0
        facts["sampled_by_mistake"] = not asked.get("do_sample")
    facts["sampled"] = bool(facts["temperature"])
    facts["sent"] = {key: value for key, value in asked.items() if key not in _NOT_SETTINGS}
    facts["sent"]["temperature"] = facts["temperature"]
    return facts


def unrecorded_truncation_check(results: Mapping[str, Any]) -> TruncationCheck:
    return "tokens" if _backend_name(results) in _COUNTING_BACKENDS else "none"


def says_that_window_filled(record: Record) -> bool:
    return record.detail.startswith("The history filled")


def _backend_name(results: Mapping[str, Any]) -> str:
    """Return the value of `--model`, or the class's name where `simple_evaluate` was given an object."""
    return str(results.get("config", {}).get("model")).lower()
