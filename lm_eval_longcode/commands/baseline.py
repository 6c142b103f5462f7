"""Answer without a model, and write a normal run folder."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from lm_eval_longcode.commands.common import add_selection, chosen_samples
from lm_eval_longcode.errors import LongcodeError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", help="oracle, empty, everything, leftovers, lexical; on CodeLadder also same_file, imports"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="RUN")
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from lm_eval_longcode.kinds.tasks import all_groups, expand_tasks
    from lm_eval_longcode.run.baselines import baseline_names, has_baseline, play
    from lm_eval_longcode.run.facts import TASK_VERSION, provenance
    from lm_eval_longcode.run.folders import RunFile, summary, write_run
    from lm_eval_longcode.run.headline import headlines
    from lm_eval_longcode.run.jobs import Job

    if args.name not in baseline_names():
        raise LongcodeError(f"Unknown baseline {args.name!r}. Choose from: {', '.join(baseline_names())}.")
    asked = chosen_samples(args)
    context = asked[0][0].options.context
    able = [(chosen, entries) for chosen, entries in asked if has_baseline(chosen.task.kind, args.name, context)]
    if lacking := [chosen.task for chosen, _ in asked if not has_baseline(chosen.task.kind, args.name, context)]:
        problem = f"There is no baseline {args.name} for {', '.join(task.name for task in lacking)}"
        if context == "tools":
            problem += " with tools"
        if not able:
            names = [name for name in baseline_names() if has_baseline(lacking[0].kind, name, context)]
            advice = f"Choose from: {', '.join(names)}." if names else "A model that uses no context gains 0 there."
            raise LongcodeError(f"{problem}. {advice}")
        print(f"{problem}, so the run goes on with the other tasks.", file=sys.stderr)
    jobs, facts, counts = {}, {}, {}
    for chosen, entries in able:
        selection = replace(chosen, options=replace(chosen.options, tool_protocol="text"))
        jobs[selection.task.name] = [Job(selection.dataset, entry, selection.setup) for entry in entries]
        facts[selection.task.name] = provenance(selection)
        # Counting all of the official samples would download them.
        available = entries if selection.task.official else list(selection.entries())
        counts[selection.task.name] = {"original": len(available)}
    args.out.mkdir(parents=True, exist_ok=True)
    by_context = sorted((job for task in jobs.values() for job in task), key=lambda job: job.entry.context_id)
    played = {job: play(args.name, job) for job in tqdm(by_context, args.name, disable=None)}
    records = {name: [played[job] for job in task] for name, task in jobs.items()}
    groups = {group: [task.name for task in expand_tasks([group])] for group in all_groups()}
    results = {
        "model_name": args.name,
        "model_source": "baseline",
        "config": {"model": "baseline", "limit": args.limit},
        "group_subtasks": {group: members for group, members in groups.items() if records.keys() >= set(members)},
        "configs": {name: {"metadata": {"version": TASK_VERSION, "longcode": facts[name]}} for name in facts},
        "n-samples": counts,
    }
    print(summary(write_run(args.out, RunFile(results, records))))
    for found in headlines((facts[name], records[name]) for name in records):
        print(found.sentence(f"{args.name} (baseline)"), *found.warnings)
