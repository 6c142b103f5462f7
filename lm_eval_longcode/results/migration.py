"""Brings a run that an earlier release stored to today's form. No code after this knows of versions."""

import re
from dataclasses import replace
from typing import Any

from lm_eval_longcode.core.record import RECORD_VERSION, Record, all_draws
from lm_eval_longcode.results.settings import RunFile, changes
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import result_keys
from lm_eval_longcode.suites.longcodeu.suite import anchor_name_in
from lm_eval_longcode.suites.tasks import parse_task

_COUNTING_BACKENDS = ("hf", "hf-auto", "huggingface", "hflm", "vllm")
_NOT_SETTINGS = ("do_sample", "max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
_OUTSIDE_VALUES = re.compile(r"(?:^# (?:\w+ = |with \().*\n)+\Z", re.MULTILINE)  # Version 3 put them under a function.


def upgraded(run: RunFile) -> RunFile:
    """Fill in, in place, what a run lacks or misstates. Return it without the tasks that it never really played."""
    backend = str((run.results.get("config") or {}).get("model")).lower()
    for task, records in run.records.items():
        _upgrade_facts(run, task, backend)
        for draw in all_draws(records):
            _upgrade_record(draw, backend)
    return replace(run, records={task: rows for task, rows in run.records.items() if not _lacks_baseline(run, task)})


def _upgrade_facts(run: RunFile, name: str, backend: str) -> None:
    facts = run.facts(name)
    task = parse_task(facts["task"])
    if "loop_version" not in facts:
        facts |= changes(facts)  # The run keeps the name of its condition, and loses the values, which may be keys.
        for key in facts.keys() & {"description", "doc_to_text", "process_docs"}:
            facts[key] = _OUTSIDE_VALUES.sub("", facts[key] or "")
    facts.setdefault("result_keys", result_keys(task))
    facts.setdefault("scorer_version", 1)
    facts.setdefault("loop_version", 1 if task.kind.suite.has_tools(facts["options"].get("context", "full")) else None)
    if "temperature" in facts and "sampled" not in facts:
        facts |= _sent_decoding(
            facts["temperature"], run.results["configs"][name].get("generation_kwargs") or {}, backend
        )
    if run.results.get("model_source") == "imported" and "max_gen_toks" not in facts:
        facts.setdefault("model_fingerprint", run.stamp)  # Its budget is unknown, so it is joined with no other run.


def _sent_decoding(temperature: float | None, asked: dict[str, Any], backend: str) -> dict[str, Any]:
    """Version 1 did not record what it sent, and sent no temperature to vLLM, whose own is 1."""
    facts: dict[str, Any] = {}
    if backend.startswith("vllm") and "temperature" not in asked and asked.get("do_sample") is not False:
        temperature, facts["sampled_by_mistake"] = 1.0, not asked.get("do_sample")
    sent = {key: value for key, value in asked.items() if key not in _NOT_SETTINGS and value != []}
    return facts | {
        "temperature": temperature,
        "sampled": bool(temperature),
        "sent": sent | {"temperature": temperature},
    }


def _upgrade_record(record: Record, backend: str) -> None:
    if record.record_version < 2:
        kind = KINDS[record.kind]
        if record.anchor_name is None and kind.answer == "functions" and not kind.has_one_answer:
            record.anchor_name = anchor_name_in(record.question)
        if record.truncation_check is None and backend != "baseline":
            record.truncation_check = "tokens" if backend in _COUNTING_BACKENDS else "none"
        if record.tool_calls is None and record.transcript:
            results = [message for message in record.transcript[1:] if message["role"] != "assistant"]
            record.tool_calls = sum(
                1 if message["role"] == "tool" else (message["content"] or "").count("<tool_result>\n")
                for message in results
            )
    if record.detail.startswith("The history filled"):
        record.window_full = True
    if record.symptoms == ["reasoning_only"] and record.finish_reason == "length":
        record.symptoms = ["reasoning_cut_off"]
    record.record_version = RECORD_VERSION


def _lacks_baseline(run: RunFile, task: str) -> bool:
    """Version 1 gave empty replies, and so a score of 0, where a task did not have the baseline that was asked for."""
    name, kind = run.results.get("model_name"), parse_task(run.facts(task)["task"]).kind
    is_ours = run.results.get("model_source") == "baseline" and any(name in other.baselines for other in KINDS)
    return is_ours and name not in kind.baselines
