"""Score a run again from its saved replies. It needs neither the model nor the dataset."""

from __future__ import annotations

import argparse
from pathlib import Path

from lm_eval_longcode.core.version import __version__
from lm_eval_longcode.errors import LongcodeError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the --output_path of a run made with --log_samples")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN2")


def run(args: argparse.Namespace) -> None:
    from lm_eval_longcode.results.folders import read_runs, summary, write_run
    from lm_eval_longcode.results.migration import SAMPLED_BY_MISTAKE
    from lm_eval_longcode.results.settings import backend_facts
    from lm_eval_longcode.scoring.grades import SCORER_VERSION
    from lm_eval_longcode.suites.judging import judge

    if args.out.resolve().is_relative_to(args.run.resolve()):
        raise LongcodeError(
            f"{args.out} is inside the run, which would then hold each result twice. Give another --out."
        )
    for saved in read_runs(args.run):
        if saved.is_shared:
            raise LongcodeError(f"{args.run} holds scores and no replies. Give the folder of the run itself.")
        changed = 0
        sampled_by_mistake = False
        for name, records in saved.records.items():
            saved.records[name] = [judge(record) for record in records]
            changed += sum(
                old.scores not in ({}, new.scores) for old, new in zip(records, saved.records[name], strict=True)
            )
            facts = saved.results["configs"][name]["metadata"]["longcode"]
            facts.update(rescored_by=__version__, scorer_version=SCORER_VERSION)
            if backend_facts(saved.results, name).get("sampled_by_mistake"):
                sampled_by_mistake = True
                facts.update(backend_facts(saved.results, name))
        print(f"{saved.results.get('model_name')}, {saved.stamp}: {changed} saved scores changed")
        if sampled_by_mistake:
            print(f"Warning: {SAMPLED_BY_MISTAKE}")
        print(summary(write_run(args.out, saved)), end="")
