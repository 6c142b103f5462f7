"""Answer without a model, and write a normal run folder."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from lm_eval_longcode.baselines import BASELINES
from lm_eval_longcode.commands.common import add_selection, chosen_options, chosen_samples
from lm_eval_longcode.errors import SampleError
from lm_eval_longcode.tasks import GROUPS, expand_tasks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=BASELINES)
    parser.add_argument("--out", type=Path, required=True, metavar="RUN")
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from lm_eval_longcode.agent.episodes import Setup
    from lm_eval_longcode.baselines.play import play
    from lm_eval_longcode.records import TASK_VERSION, Record, provenance
    from lm_eval_longcode.run_folders import RunFile, summary, write_run

    options, chosen = replace(chosen_options(args), tool_protocol="text"), chosen_samples(args)
    args.out.mkdir(parents=True, exist_ok=True)
    work = [(task, dataset, entry) for task, dataset, entries in chosen for entry in entries]
    played = {}
    for task, dataset, entry in tqdm(sorted(work, key=lambda job: job[2].context_id), args.name, disable=None):
        try:
            played[task, entry] = play(args.name, dataset.load(entry), Setup(options, task.official))
        except SampleError as error:
            played[task, entry] = Record.of_error(entry, task.official, error)
    records = {task.name: [played[task, entry] for entry in entries] for task, _, entries in chosen}
    groups = {group: [task.name for task in expand_tasks([group])] for group in GROUPS}
    results = {
        "model_name": args.name,
        "model_source": "baseline",
        "config": {"model": "baseline", "limit": args.limit},
        "group_subtasks": {group: members for group, members in groups.items() if records.keys() >= set(members)},
        "configs": {
            task.name: {"metadata": {"version": TASK_VERSION, "longcode": provenance(task, dataset.info, options)}}
            for task, dataset, _ in chosen
        },
    }
    print(summary(write_run(args.out, RunFile(results, records))), end="")
