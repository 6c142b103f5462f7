"""Turn run folders into tables, figures, paired comparisons and a page to browse the samples."""

from __future__ import annotations

import argparse
from pathlib import Path

from lm_eval_longcode.commands.common import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="an --output_path, or one results file in it")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")


def run(args: argparse.Namespace) -> None:
    with needs_extra("report"):
        from lm_eval_longcode.report.document import write_report

    print(write_report(args.runs, args.out))
