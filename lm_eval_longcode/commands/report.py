"""Turn run folders into tables, figures, paired comparisons and a page to browse the samples."""

import argparse
import math
import re
from pathlib import Path

from lm_eval_longcode.commands.common import needs_extra
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites.tasks import expand_tasks

_UNITS_AN_INCH = {"in": 1.0, "pt": 72.27, "cm": 2.54, "mm": 25.4}
_NARROWEST, _WIDEST = 2, 30  # inches


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="an --output_path, or one results file in it")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        type=_label,
        metavar="RUN=NAME",
        help="what to call a run, by its path or its model's name; may be repeated",
    )
    parser.add_argument(
        "--step",
        action="append",
        default=[],
        type=_step,
        metavar="RUN=STEP",
        help="a checkpoint's training step, where its revision or path does not tell; may be repeated",
    )
    parser.add_argument("--tasks", nargs="+", default=[], help="only these tasks or groups (default: all)")
    parser.add_argument(
        "--figure-width", type=_inches, default="455pt", metavar="WIDTH", help="in pt, in, cm or mm (default: 455pt)"
    )
    parser.add_argument(
        "--column-width", type=_inches, default="219pt", metavar="WIDTH", help="of the one-column figure (219pt)"
    )
    parser.add_argument(
        "--page-size",
        type=_megabytes,
        default="3",
        metavar="MB",
        help="megabytes of index.html for each run, or `all` to shorten no text (default: 3)",
    )
    parser.add_argument(
        "--include-code", action="store_true", help="put the code of your own dataset into index.html too"
    )
    parser.add_argument(
        "--dataset", action="append", default=[], help="with --include-code: where a run's dataset is, if it has moved"
    )


def run(args: argparse.Namespace) -> None:
    if args.dataset and not args.include_code:
        raise LongcodeError("--dataset says where --include-code finds the code. Add that, or leave --dataset out.")
    with needs_extra("report"):
        from lm_eval_longcode.report.document import ReportOptions, write_report

    options = ReportOptions(
        tasks=expand_tasks(args.tasks),
        labels=dict(args.label),
        steps=dict(args.step),
        figure_width=args.figure_width,
        column_width=args.column_width,
        megabytes_a_run=args.page_size,
        include_code=args.include_code,
        datasets=args.dataset,
    )
    print(write_report(args.runs, args.out, options))


def _label(text: str) -> tuple[str, str]:
    """Split at the first `=`; or at a later one, if what stands before it is a path that holds an `=` itself."""
    splits = [(text[: sign.start()], text[sign.end() :].strip()) for sign in re.finditer("=", text)]
    splits = [(key, name) for key, name in splits if key and name]
    if not splits:
        raise argparse.ArgumentTypeError(f"{text!r} is not RUN=NAME, such as runs/llama='Llama 3.3 70B'")
    return next((split for split in reversed(splits) if Path(split[0]).exists()), splits[0])


def _step(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.+)= *(\d{1,12})([kK]?) *", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not RUN=STEP with a whole number, such as runs/early=2000")
    return match[1], int(match[2]) * (1000 if match[3] else 1)


def _inches(text: str) -> float:
    match = re.fullmatch(rf"(\d+(?:\.\d+)?) *({'|'.join(_UNITS_AN_INCH)})?", text)
    inches = float(match[1]) / _UNITS_AN_INCH[match[2] or "in"] if match else 0
    if not _NARROWEST <= inches <= _WIDEST:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a width from {_NARROWEST} to {_WIDEST} inches, such as 455pt, 6.3in or 16cm"
        )
    return inches


def _megabytes(text: str) -> float:
    if text == "all":
        return math.inf
    if not re.fullmatch(r"\d+(\.\d+)?", text) or float(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number of megabytes above 0, nor `all`")
    return float(text)
