"""The CPU time, memory and files of a report: `python -m benchmarks.report FOLDER [--runs 30] [--beside CHECKOUT]`.

It makes the runs in FOLDER, unless they are there. Each holds the quick subsets of LongCodeU, GraphCode and CodeLadder,
with the replies of `lexical`, from which each run drops and changes other lines and names. With `--beside`, that older
checkout (which has a `.venv`) makes the runs, so that both can read them, and its report is timed too.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

_DATASETS = {"longcodeu,graphcode": "v1", "codeladder": "ladder1"}


def longcode(programs: Path, *arguments: object) -> tuple[float, float]:
    """Run the command, and return its CPU seconds and its peak megabytes."""
    process = subprocess.Popen([programs / "longcode", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"longcode {arguments[0]} failed.")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3


def spoilt(reply: str, rate: float, rng: random.Random) -> str:
    """Drop some of a reply's lines, and misspell some of its quoted names."""
    lines = [line for line in reply.split("\n") if not line.startswith(" ") or rng.random() > rate / 10]
    return re.sub(r'\w(?="[,\]])', lambda last: "q" if rng.random() < rate else last[0], "\n".join(lines))


def make_runs(programs: Path, folder: Path, count: int) -> None:
    for tasks, dataset in _DATASETS.items():
        chosen = ["--tasks", tasks, "--dataset", dataset, "--subset", "quick"]
        longcode(programs, "baseline", "lexical", *chosen, "--out", folder / "lexical")
    for number in range(count):
        rng, name = random.Random(number), f"model-{number:02d}"
        draft = shutil.copytree(folder / "lexical/lexical", folder / "drafts" / name)
        for path in draft.glob("results_*.json"):
            results = json.loads(path.read_text())
            path.write_text(json.dumps(results | {"model_name": name, "model_source": "imported"}))
        for path in sorted(draft.glob("samples_*.jsonl")):
            rows = [json.loads(line) for line in path.open()]
            for row in rows:
                row["doc"]["reply"] = spoilt(row["doc"]["reply"], 0.1 + 0.5 * number / count, rng)
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    longcode(programs, "rescore", folder / "drafts", "--out", folder / "runs")
    shutil.rmtree(folder / "drafts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--beside", type=Path)
    args = parser.parse_args()
    checkouts = {"beside": args.beside / ".venv/bin"} if args.beside else {}
    checkouts["this"] = Path(sys.executable).parent
    if not (args.folder / "runs").exists():
        make_runs(next(iter(checkouts.values())), args.folder, args.runs)
    runs = sorted((args.folder / "runs").iterdir())[: args.runs]
    for name, programs in checkouts.items():
        out = args.folder / f"{name}-{len(runs)}"
        seconds, megabytes = longcode(programs, "report", *runs, "--out", out)
        files = sum(path.is_file() for path in out.rglob("*"))
        page = (out / "index.html").stat().st_size / 1e6
        print(f"{name}: {seconds:.1f} s of CPU, {megabytes:.0f} MB, {files} files, index.html of {page:.1f} MB")


if __name__ == "__main__":
    main()
