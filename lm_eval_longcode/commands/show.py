"""Print one sample: its prompt, gold and neutral names; with a run, also the reply and its score."""

import argparse
import difflib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

from lm_eval_longcode.commands.common import chosen_options
from lm_eval_longcode.core.hashing import full_id, is_full_id, kind_of_id
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import SCORED, Record, all_draws
from lm_eval_longcode.core.sample import Entry, Sample
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.datasets import Selection, open_dataset, select
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.results.settings import RunFile, condition
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import grade_record, judge
from lm_eval_longcode.suites.releases import RELEASES
from lm_eval_longcode.suites.source_lookup import SourceLookup
from lm_eval_longcode.suites.tasks import Task, parse_task

Part = tuple[str, str]  # a heading, and the text under it
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")  # A terminal would act on some of these.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", type=str.strip, metavar="ID", help="such as callers-8k-000, or an id that `longcode prompts` wrote")
    add("--run", type=Path, metavar="RUN", help="an --output_path, one results file in it, or a file of scores")
    add("--dataset", help="a release, a recipe or export folder, or a Hub id (default: the run's, or a built-in one)")
    add("--task", help="the sample's task; needed only for the official data")
    add("--metadata", default="{}", help="options as JSON, as for lm_eval (default: the run's)")
    add("--function", metavar="NAME", help="print only the code of the functions that have this name")
    add("--no-prompt", action="store_true", help="print the question in place of the whole prompt")


def run(args: argparse.Namespace) -> None:
    for heading, text in _of_run(args) if args.run else _of_dataset(args):
        block = f"===== {heading} =====\n{text or '(none)'}\n"
        print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], block), flush=True)


def _of_dataset(args: argparse.Namespace) -> Iterator[Part]:
    options = chosen_options(args)
    way = condition({"options": asdict(options)})
    seen: list[Entry] = []
    for task, name in _places(args, options):
        dataset = select(task, options).dataset if task.official else open_dataset(name, options.dataset_revision)
        for entry in dataset.entries(task.kind.name):
            if args.id in (entry.id, full_id(entry.kind, entry.id, dataset.info.hash, way, task.official)):
                selection = select(task, replace(options, dataset=name))
                return _sample_parts(selection, entry, args)
            seen.append(entry)
    raise _unknown(args.id, options.dataset or "the built-in datasets", seen)


def _places(args: argparse.Namespace, options: Options) -> Iterator[tuple[Task, str]]:
    """Yield the tasks and datasets that may hold the id. Only a full id can tell a suite's releases apart."""
    kind, is_official = kind_of_id(args.id)
    tasks = [Task(KINDS[kind], True)] if is_official and kind in KINDS else [Task(kind) for kind in KINDS]
    for task in [parse_task(args.task)] if args.task else tasks:
        names = [options.dataset or task.kind.suite.default_dataset]
        if is_full_id(args.id) and not options.dataset and not task.official:
            names = list(RELEASES.names())
        for name in names:
            if task.official or task.kind.name in open_dataset(name, options.dataset_revision).kinds():
                yield task, name


def _of_run(args: argparse.Namespace) -> Iterator[Part]:
    """Yield each run's reply, after the sample as that run was asked it."""
    found, seen = [], []
    for file in read_runs(args.run):
        for task, records in file.records.items():
            settings = file.settings(task)
            for record in records if args.task in (None, task, settings.task.name) else ():
                seen.append(record)
                full = full_id(record.kind, record.id, settings.dataset_hash, settings.condition, record.official)
                if args.id in (record.id, full):
                    found.append((file, task, record))
    if not found:
        raise _unknown(args.id, f"the run {args.run}", seen)
    if len({file.facts(task)["dataset_hash"] for file, task, _ in found}) > 1:
        wanted = open_dataset(args.dataset or KINDS[found[0][2].kind].suite.default_dataset).info.hash
        found = [(file, task, record) for file, task, record in found if file.facts(task)["dataset_hash"] == wanted]
        if not found:
            raise LongcodeError(f"{args.run} has a sample {args.id} of several datasets. Name one with --dataset.")
    shown = None
    for file, task, record in found:
        if (asked := list(_asked_parts(file, task, record, args))) != shown:
            yield from (shown := asked)
        for draw in [] if args.function else all_draws([record]):
            yield from _reply_parts(draw, f"{file.settings(task).model}, {file.stamp}", file.is_shared)


def _asked_parts(file: RunFile, task: str, record: Record, args: argparse.Namespace) -> Iterator[Part]:
    facts, settings = file.facts(task), file.settings(task)
    options = {"dataset": settings.dataset_name} | {key: value for key, value in facts["options"].items() if value}
    if args.dataset:
        options |= {"dataset": args.dataset, "dataset_revision": None}
    unknown = ""
    # A results file may come from anyone, so the code that it names is not run.
    if options.pop("retriever", Options.retriever) not in (Options.retriever, chosen_options(args).retriever):
        options |= {"context": "full", "retrieved_tokens": None}
        unknown = "The run has its own `retriever`. Name it in --metadata to see what it chose."
    elif "changed_prompt" in settings.facts and not (record.prompt_frame or record.transcript):
        unknown = "The run's YAML changed the prompt, and its log does not hold the changed text."
    try:
        selection = select(settings.task, Options.from_metadata(options | json.loads(args.metadata)))
        info = selection.dataset.info
        if info.hash != settings.dataset_hash:
            raise LongcodeError(
                f"The run was made on {settings.dataset_name} with the hash {settings.dataset_hash}, and {info.name} "
                f"has the hash {info.hash}."
            )
        entry = next((entry for entry in selection.dataset.entries(record.kind) if entry.id == record.id), None)
        if entry is None:
            raise LongcodeError(f"{info.name} has no sample {record.id}.")
        parts = list(_sample_parts(selection, entry, args, record, unknown))
    except LongcodeError as error:
        if args.function or args.dataset:
            raise
        parts = [("No prompt", f"{error} --dataset names the run's dataset, if it has moved.")]
        parts += [] if file.is_shared else [("Question", record.question), *_gold_parts(record)]
    if settings.has_system_instruction and not args.function:
        yield "System instruction", "(not shared)" if file.is_shared else file.results["system_instruction"]
    yield from parts


def _sample_parts(
    selection: Selection, entry: Entry, args: argparse.Namespace, record: Record | None = None, unknown: str = ""
) -> Iterator[Part]:
    """`record` tells what a run was asked, and `unknown` why its prompt cannot be made again."""
    sample, info = selection.dataset.load(entry), selection.dataset.info
    if args.function:
        found = [(probe.name, probe.definition) for probe in sample.probes if probe.name == args.function]
        found += [(str(function), source) for function, source in SourceLookup(sample).find(args.function)]
        if not found:
            raise LongcodeError(f"No function named {args.function!r} was found in the code of {entry.id}.")
        yield from found
        return
    facts = {"task": selection.task.name, "dataset": f"{info.name} ({info.hash})", "repository": entry.repo}
    facts |= {"language": entry.language, "length": entry.length or "", "question id": entry.question_id or ""}
    yield entry.id, "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
    if not args.no_prompt:
        yield ("No prompt", unknown) if unknown else ("Prompt", _prompt(selection, entry, record))
    for probe in sample.probes:
        heading = f"Probe of {probe.name}, defined {probe.distance} tokens earlier"
        yield heading, f"{probe.definition.rstrip()}\n\n{probe.lead}«{sample.question[probe.start : probe.end]}»"
    if not sample.probes:
        if args.no_prompt or unknown:
            yield "Question", sample.question.strip()
        yield from _gold_parts(sample)


def _prompt(selection: Selection, entry: Entry, record: Record | None) -> str:
    if record and record.transcript:
        return str(next(message["content"] for message in record.transcript if message["role"] == "user"))
    episode = Job(selection.dataset, entry, selection.setup).start()
    if record and record.prompt_frame:
        return episode.sample.context.join(record.prompt_frame)
    assert episode.request is not None
    return f"{episode.request.messages[-1]['content']}{episode.request.continuation}"


def _gold_parts(sample: Sample | Record) -> Iterator[Part]:
    for heading, items in (("Gold", sample.gold), ("Neutral, which neither earns nor costs", sample.neutral)):
        yield heading, ("\n\n" if any("\n" in item for item in items) else "\n").join(items)


def _reply_parts(record: Record, run_name: str, is_shared: bool) -> Iterator[Part]:
    if record.status not in SCORED:
        yield f"No score of {run_name}", f"{record.status}: {masked(record.detail)}"
        return
    scores = record.scores
    if record.other_draws:  # The first of several draws holds the means of all.
        scores = {"score": record.draw_scores[0]} if is_shared else judge(replace(record, other_draws=[])).scores
    main_key = KINDS[record.kind].suite.main_key
    lines = [f"{main_key if key == 'score' else key}: {value:.4f}" for key, value in scores.items()]
    lines.append(f"status: {record.status}{', cut off by the reply budget' if record.cut_off else ''}")
    if is_shared:
        yield f"No reply of {run_name}", "This run holds scores only."
    elif record.probes:
        rows = [[p["name"], f"{p['bits']:.2f}", f"{p['twin_bits']:.2f}", str(p["is_greedy"])] for p in record.probes]
        yield f"Bits of {run_name}", markdown(["probe", "bits", "twin's bits", "greedy"], rows).rstrip()
    else:
        texts = {"Transcript": _turns(record.transcript), "Reasoning": record.reasoning}
        yield from ((f"{heading} of {run_name}", text) for heading, text in texts.items() if text)
        yield f"Reply of {run_name}", record.reply
        if record.edited_reply is not None:
            yield f"Filtered reply of {run_name}", record.edited_reply
        for mark in grade_record(record).marks:
            credit = f" (credit {mark.credit:.2f})" if mark.verdict == "matched" and mark.credit < 1 else ""
            lines.append(f"{mark.verdict}: {mark.item}{credit}")
    yield f"Score of {run_name}", "\n".join(lines)


def _turns(transcript: Iterable[Mapping[str, Any]]) -> str:
    blocks = []
    for message in dropwhile(lambda message: message["role"] != "assistant", transcript):
        calls = [
            f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls") or ()
        ]
        blocks.append("\n".join([f"--- {message['role']}", *filter(None, [message["content"], *calls])]))
    return "\n\n".join(blocks)


def _unknown(sample_id: str, place: str, samples: Sequence[Entry | Record]) -> LongcodeError:
    of_question = list(dict.fromkeys(sample.id for sample in samples if sample.question_id == sample_id))
    if of_question:
        return LongcodeError(f"{sample_id} is a question. Give one of its samples: {', '.join(of_question)}.")
    ids = list(dict.fromkeys(sample.id for sample in samples))
    near = difflib.get_close_matches(sample_id.lower(), ids, n=3)
    advice = f"The nearest ids are {', '.join(near)}." if near else f"Its ids are such as {', '.join(ids[:2])}."
    if is_full_id(sample_id):
        advice = "The end of this id names a dataset and a way of asking. Give the options that it was written with."
    return LongcodeError(f"There is no sample {sample_id!r} in {place}. {advice if ids else ''}")
