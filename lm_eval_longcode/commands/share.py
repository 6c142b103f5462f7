"""Write the scores of runs as one small file, without prompts or replies. `longcode report` reads it like a run.

Given several runs or such files, it merges them.
"""

import argparse
import shlex
from pathlib import Path

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import counted
from lm_eval_longcode.results.folders import read_runs, read_together
from lm_eval_longcode.results.settings import model_name
from lm_eval_longcode.results.sharing import write_shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="an --output_path, or a file of scores")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .json file, or .json.xz to pack it")


def run(args: argparse.Namespace) -> None:
    if args.out.is_dir() or (args.out.exists() and not any(map(args.out.samefile, filter(Path.exists, args.runs)))):
        raise LongcodeError(f"{args.out} exists. Give a new file as --out. To add to a file, give it as a RUN too.")
    if args.out.exists() and not all(saved.is_shared for saved in read_runs(args.out)):
        raise LongcodeError(f"{args.out} is a run's own results file. Give a new file as --out.")
    runs = [saved for _, saved in read_together(args.runs)]
    write_shared(args.out, runs)
    for saved in runs:
        samples = sum(map(len, saved.records.values()))
        print(f"{model_name(saved.results)}: {counted(samples, 'sample')} of {', '.join(saved.records)}")
    print(f"To compare them with a run, use: longcode report {shlex.quote(str(args.out))} RUN --out report")
