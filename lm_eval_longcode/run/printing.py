"""A sample and a run's reply to it, as the headed texts that `longcode show` prints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.data import Sample, Selection
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.kinds import KINDS
from lm_eval_longcode.kinds.results import grade_record, judge
from lm_eval_longcode.kinds.source_lookup import SourceLookup
from lm_eval_longcode.run.jobs import Job

Part = tuple[str, str]  # a heading, and the text under it


def function_parts(sample: Sample, name: str) -> Iterator[Part]:
    found = [(probe.name, probe.definition) for probe in sample.probes if probe.name == name]
    found += [(str(function), source) for function, source in SourceLookup(sample).find(name)]
    if not found:
        raise LongcodeError(f"No function named {name!r} was found in the code of {sample.entry.id}.")
    yield from found


def sample_parts(selection: Selection, sample: Sample, no_prompt: bool) -> Iterator[Part]:
    entry, info = sample.entry, selection.dataset.info
    facts = {
        "task": selection.task.name,
        "dataset": f"{info.name} ({info.hash})",
        "repository": entry.repo,
        "language": entry.language,
        "length": entry.length,
        "question id": entry.question_id,
    }
    yield entry.id, "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
    if not no_prompt:
        request = Job(selection.dataset, entry, selection.setup).start().request
        assert request is not None
        yield "Prompt", "\n\n".join(message["content"] or "" for message in request.messages) + request.continuation
    elif not sample.probes:
        yield "Question", sample.question.strip()
    for probe in sample.probes:
        target = sample.question[probe.start : probe.end]
        heading = f"Probe of {probe.name}, defined {probe.distance} tokens earlier"
        yield heading, f"{probe.definition.rstrip()}\n\n{probe.lead}«{target}»"
    if not sample.probes:
        yield from gold_parts(sample.gold, sample.neutral)


def gold_parts(gold: Sequence[str], neutral: Sequence[str]) -> Iterator[Part]:
    for heading, items in (("Gold", gold), ("Neutral, which neither earns nor costs", neutral)):
        yield heading, ("\n\n" if any("\n" in item for item in items) else "\n").join(items)


def reply_parts(record: Record, run_name: str) -> Iterator[Part]:
    if record.status not in SCORED:
        yield f"No score of {run_name}", f"{record.status}: {record.detail}"
        return
    # The first of several draws holds the means of all, and a --predict_only run holds no scores.
    scores = judge(replace(record, other_draws=[])).scores if record.other_draws or not record.scores else record.scores
    suite = KINDS[record.kind].suite
    lines = [f"{suite.main_key if key == 'score' else key}: {value:.4f}" for key, value in scores.items()]
    if suite.is_likelihood:
        rows = [
            [probe["name"], *(f"{bits:.2f}" for bits in (probe["bits"], probe["twin_bits"])), str(probe["is_greedy"])]
            for probe in record.probes
        ]
        yield f"Bits of {run_name}", markdown(["probe", "bits", "twin's bits", "greedy"], rows).rstrip()
    else:
        if record.transcript:
            yield f"Transcript of {run_name}", "\n\n".join(map(_message, record.transcript[1:]))
        if record.reasoning:
            yield f"Reasoning of {run_name}", record.reasoning
        yield f"Reply of {run_name}", record.reply
        lines.append(f"status: {record.status}{', cut off by the reply budget' if record.cut_off else ''}")
        for mark in grade_record(record).marks:
            credit = f" (credit {mark.credit:.2f})" if mark.verdict == "matched" and mark.credit < 1 else ""
            lines.append(f"{mark.verdict}: {mark.item}{credit}")
    yield f"Score of {run_name}", "\n".join(lines)


def _message(message: Mapping[str, Any]) -> str:
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls") or ()]
    return "\n".join([f"--- {message['role']}", *filter(None, [message["content"], *calls])])
