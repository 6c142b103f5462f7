"""Checks GraphCode gold against what really runs: `python -m benchmarks.trace_gold [pkg:pypi/...|pkg:npm/...]`.

Unlike the builder, this RUNS the package's own test suite. Give it only a package that you trust.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.trace_scripts import trace_scripts
from dataset_builder.analysis.graph import CallGraph, Direction
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import Function
from dataset_builder.sources import pin
from dataset_builder.sources.specs import read_specs
from dataset_builder.suites.graphcode import ask, first_fault
from lm_eval_longcode.datasets.sources import download

TARGET = 0.97
Calls = list[tuple[Function, Function]]  # a caller and a callee


def trace_python(tree: CodeTree, root: Path) -> Calls:
    out = root.parent / "edges.json"
    paths = os.pathsep.join(map(str, (root / "src", root, Path(__file__).parent)))
    env = os.environ | {"PYTHONPATH": paths, "TRACE_ROOT": f"{root}/", "TRACE_OUT": str(out)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "call_tracer", "--tb=no", "--continue-on-collection-errors"]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    print(done.stdout.strip().splitlines()[-1])

    def function_at(path: str, line: int, name: str) -> Function | None:
        """A lambda or a generator expression counts as the function around it."""
        if path not in tree.texts:
            return None
        offset = sum(len(text) + 1 for text in tree.texts[path].encode().split(b"\n")[: line - 1])
        around = [f for f in tree.outlines[path].functions if f.decorated_start <= offset < f.end]
        return next((f for f in reversed(around) if name in (f.name, "<lambda>", "<genexpr>")), None)

    calls = []
    for calling_frame, called_frame in json.loads(out.read_text()):
        caller, callee = function_at(*calling_frame), function_at(*called_frame)
        if caller and callee and callee.name == called_frame[2]:
            calls.append((caller, callee))
    return calls


def observe(location: str) -> tuple[CodeTree, Calls]:
    project = pin(read_specs([location])[0])
    is_python = project.source.url.startswith("pkg:pypi/")
    tree = project.code["python" if is_python else "typescript"]
    print(project.source.url)
    with tempfile.TemporaryDirectory() as folder:
        download(project.source.url, project.source.filename, Path(folder, "package"))
        with tarfile.open(Path(folder, "package")) as tar:
            tar.extractall(Path(folder, "tree"), filter="data")
        root = next(Path(folder, "tree").resolve().iterdir())
        return tree, (trace_python if is_python else trace_scripts)(tree, root)


def compare(graph: CallGraph, calls: Calls) -> float:
    """Print what gold misses, and return the share of the observed names that are gold or neutral."""
    observed: defaultdict[Direction, defaultdict[Function, set[str]]] = defaultdict(lambda: defaultdict(set))
    for caller, callee in calls:
        if callee.role != "constructor":
            observed["downstream"][caller].add(callee.name)
        if caller.role != "constructor":
            observed["upstream"][callee].add(caller.name)
    questions = seen = gold = covered = 0
    for direction, names in observed.items():
        for anchor in graph.functions:
            question = ask(graph, anchor, direction, 1)
            if first_fault(question) is not None:
                continue
            missed = names[anchor] - {*question.gold, *question.neutral}
            questions += 1
            seen += len(names[anchor])
            gold += len(names[anchor].intersection(question.gold))
            covered += len(names[anchor]) - len(missed)
            if missed:
                print(f"  {direction} of {anchor.path}::{anchor.qualname}: missing {sorted(missed)}")
    if not seen:
        raise SystemExit("The tests made no call that a question covers. Install what they need.")
    print(f"{questions} questions; {covered} of {seen} observed names are gold or neutral ({covered / seen:.1%})")
    print(f"{gold} of them are gold")
    return covered / seen


def main() -> int:
    tree, calls = observe(sys.argv[1] if len(sys.argv) > 1 else "pkg:pypi/click@8.5.1")
    return 0 if compare(CallGraph(tree), calls) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
