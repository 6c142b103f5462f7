"""Print one sample: its prompt, gold and neutral names; with a run, also the reply and its score."""

from __future__ import annotations

import argparse
import contextlib
import difflib
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lm_eval_longcode.commands.common import chosen_options
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.datasets import Sample, Selection
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import grade_record, judge
from lm_eval_longcode.suites.source_lookup import SourceLookup

if TYPE_CHECKING:
    from lm_eval_longcode.datasets import Dataset, Entry, Selection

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


_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")  # A terminal would act on some of these.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", type=str.strip, metavar="ID", help="a sample's id, such as callers-8k-000")
    parser.add_argument("--run", type=Path, metavar="RUN", help="an --output_path, or one results file in it")
    parser.add_argument(
        "--dataset", help="a release, a recipe or export folder, or a Hub id (default: the run's, or a built-in one)"
    )
    parser.add_argument("--task", help="the sample's task; needed only for the official data")
    parser.add_argument("--metadata", default="{}", help="options as JSON, as for lm_eval (default: the run's)")
    parser.add_argument("--function", metavar="NAME", help="print only the code of the functions that have this name")
    parser.add_argument("--no-prompt", action="store_true", help="print the question in place of the whole prompt")


def run(args: argparse.Namespace) -> None:
    parts = _of_run(args) if args.run else _of_dataset(args)
    with contextlib.suppress(BrokenPipeError):  # The reader of a pipe, such as `head`, has had enough.
        for heading, text in parts:
            block = f"===== {heading} =====\n{text or '(none)'}\n"
            print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], block), flush=True)


def _of_dataset(args: argparse.Namespace) -> Iterator[Part]:
    from lm_eval_longcode.datasets import open_dataset, select
    from lm_eval_longcode.suites import KINDS
    from lm_eval_longcode.suites.releases import RELEASES
    from lm_eval_longcode.suites.tasks import Task, parse_task

    pass

    options = chosen_options(args)
    if args.task:
        selection = select(parse_task(args.task), options)
        _, entry = _find(args.id, {"": selection.dataset}, selection.task.kind.name)
    else:
        names = [options.dataset] if options.dataset else RELEASES.names()
        name, entry = _find(args.id, {name: open_dataset(name, options.dataset_revision) for name in names})
        selection = select(Task(KINDS[entry.kind]), replace(options, dataset=name))
    sample = selection.dataset.load(entry)
    if args.function:
        yield from function_parts(sample, args.function)
    else:
        yield from sample_parts(selection, sample, args.no_prompt)


def _of_run(args: argparse.Namespace) -> Iterator[Part]:
    """Yield the sample as the first run that has it asked it, and then each run's reply."""
    pass
    from lm_eval_longcode.results.folders import read_runs

    logged = [
        (file, task, record)
        for file in read_runs(args.run)
        for task, records in file.records.items()
        if args.task in (None, task, file.facts(task)["task"])
        for record in records
    ]
    found = [(file, task, record) for file, task, record in logged if record.id == args.id]
    if not found:
        raise _unknown(args.id, f"the run {args.run}", [record for _, _, record in logged])
    if len({file.facts(task)["dataset_hash"] for file, task, _ in found}) > 1:
        raise LongcodeError(f"{args.run} has a sample {args.id} of several datasets. Give one of its results files.")
    file, task, record = found[0]
    try:
        selection = _selection_of_run(file.facts(task), args)
        sample = selection.dataset.load(_find(args.id, {"": selection.dataset}, record.kind)[1])
    except LongcodeError as error:
        if args.function or args.dataset:
            raise
        print(f"The prompt is left out. {error} --dataset names the run's dataset, if it has moved.", file=sys.stderr)
        yield "Question", record.question
        yield from gold_parts(record.gold, record.neutral)
    else:
        if args.function:
            yield from function_parts(sample, args.function)
            return
        yield from sample_parts(selection, sample, args.no_prompt)
    for file, _, record in found:
        for draw in (record, *record.other_draws):
            yield from reply_parts(draw, f"{file.results.get('model_name')}, {file.stamp}")


def _selection_of_run(facts: Mapping[str, Any], args: argparse.Namespace) -> Selection:
    from lm_eval_longcode.datasets import select
    from lm_eval_longcode.suites.tasks import parse_task

    asked = chosen_options(args)
    logged = {key: value for key, value in facts["options"].items() if value != []}
    # A results file may come from anyone, so the code that it names is not imported.
    if logged.pop("retriever", Options.retriever) != Options.retriever and asked.retriever == Options.retriever:
        logged |= {"context": "full", "retrieved_tokens": None}
        print(
            "This is the full prompt. For what the run's own `retriever` chose, name it in --metadata.", file=sys.stderr
        )
    if args.dataset:
        logged |= {"dataset": args.dataset, "dataset_revision": None}
    selection = select(parse_task(facts["task"]), Options.from_metadata(logged | json.loads(args.metadata)))
    info = selection.dataset.info
    if info.hash != facts["dataset_hash"]:
        raise LongcodeError(
            f"The run was made on {facts['dataset_name']} with the hash {facts['dataset_hash']}, and {info.name} has "
            f"the hash {info.hash}."
        )
    if facts.get("description") or facts.get("doc_to_text"):
        print("The run's YAML changed the prompt. This is the prompt before that change.", file=sys.stderr)
    return selection


def _find(sample_id: str, datasets: Mapping[str, Dataset], only_kind: str | None = None) -> tuple[str, Entry]:
    """Return the key of the first dataset that has the sample, and its entry."""
    seen = []
    for key, dataset in datasets.items():
        for kind in [only_kind] if only_kind else dataset.kinds():
            for entry in dataset.entries(kind):
                if entry.id == sample_id:
                    return key, entry
                seen.append(entry)
    raise _unknown(sample_id, ", ".join(dataset.info.name for dataset in datasets.values()), seen)


def _unknown(sample_id: str, place: str, samples: Sequence[Entry | Record]) -> LongcodeError:
    of_question = list(dict.fromkeys(sample.id for sample in samples if sample.question_id == sample_id))
    if of_question:
        return LongcodeError(f"{sample_id} is a question. Give one of its samples: {', '.join(of_question)}.")
    ids = list(dict.fromkeys(sample.id for sample in samples))
    near = difflib.get_close_matches(sample_id.lower(), ids, n=3)
    advice = f"The nearest ids are {', '.join(near)}." if near else f"Its ids are such as {', '.join(ids[:2])}."
    return LongcodeError(f"There is no sample {sample_id!r} in {place}. {advice if ids else ''}")
