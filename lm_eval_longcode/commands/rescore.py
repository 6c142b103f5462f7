"""Score a run again from its saved replies. It needs neither the model nor the dataset."""

import argparse
from dataclasses import replace
from pathlib import Path

from lm_eval_longcode.agent.episodes import final_reply
from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.core.version import __version__
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.folders import read_runs, write_run
from lm_eval_longcode.results.headline import closing_lines
from lm_eval_longcode.results.settings import model_name
from lm_eval_longcode.scoring.grades import SCORER_VERSION
from lm_eval_longcode.suites.judging import judge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the --output_path of a run made with --log_samples")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN2")


def run(args: argparse.Namespace) -> None:
    if args.out.resolve().is_relative_to(args.run.resolve()):
        raise LongcodeError(
            f"{args.out} is inside the run, which would then hold each result twice. Give another --out."
        )
    for saved in read_runs(args.run):
        if saved.is_shared:
            raise LongcodeError(f"{args.run} holds scores and no replies. Give the folder of the run itself.")
        changed = 0
        for name, records in saved.records.items():
            saved.records[name] = [judge(_with_its_answer(record)) for record in records]
            changed += sum(old.scores != new.scores for old, new in zip(records, saved.records[name], strict=True))
            saved.facts(name).update(rescored_by=__version__, scorer_version=SCORER_VERSION)
        print(f"{model_name(saved.results)}, {saved.stamp}: {changed} saved scores changed")
        write_run(args.out, saved)
        print(closing_lines(saved, with_tokens=False))


def _with_its_answer(record: Record) -> Record:
    """An earlier loop kept only an episode's last reply. Take the one that counts from the transcript."""
    record = replace(record, other_draws=list(map(_with_its_answer, record.other_draws)))
    reply = final_reply(record) if record.status in SCORED and record.edited_reply is None else record.reply
    return record if reply == record.reply else replace(record, reply=reply, real_items=None)
