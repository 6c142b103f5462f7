"""Reads what lm_eval and the report wrote, without the project's own reader; and makes runs with known replies."""

import csv
import itertools
import json
import os
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

from lm_eval_longcode.agent.episodes import LOOP_VERSION
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.results.folders import RunFile, write_run
from lm_eval_longcode.scoring.grades import SCORER_VERSION
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import judge, result_keys
from lm_eval_longcode.suites.tasks import parse_task, task_name

LENGTHS = ["8k", "16k", "32k", "64k", "128k"]


def program(name):
    return str(Path(sys.executable).parent / name)


def build_with_empty_cache(root, hash_seed, *arguments):
    """Run the builder in a process of its own, with its cache under `root`. Return what it printed."""
    env = os.environ | {"LONGCODE_CACHE": str(root / "cache"), "PYTHONHASHSEED": hash_seed}
    done = subprocess.run([program("longcode-builder"), "build", *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


class Run:
    def __init__(self, folder, printed=""):
        self.folder, self.printed = folder, printed
        (file,) = folder.rglob("results_*.json")
        self.json = json.loads(file.read_text())
        self.results = self.json["results"]
        logged = [json.loads(line) for path in sorted(folder.rglob("samples_*.jsonl")) for line in path.open()]
        self.docs = {row["doc"]["id"]: row["doc"] for row in logged if "id" in row["doc"]}

    def value(self, task, key):
        return self.results[task][f"{key},none"]

    def facts(self, task):
        return self.json["configs"][task]["metadata"]["longcode"]

    def outcomes(self):
        return {key: (doc["status"], doc["reply"], doc["scores"]) for key, doc in self.docs.items()}


def read_table(out, name):
    """Return the rows of one of a report's CSV files."""
    with (out / "tables" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def make_record(kind, number, *, length=None, repo=None, gold=("load", "save"), **fields):
    """Return an unjudged record. By default the numbers go round 12 repositories."""
    repo = repo or f"repo{number % 12}"
    fields = {"language": "python", "context_id": f"{repo}-{length}-{number}", "max_gen_toks": 1024} | fields
    return Record(id=f"{kind}-{length}-{number:03d}", kind=kind, repo=repo, length=length, gold=list(gold), **fields)


def write_model_run(folder, model, records, **settings):
    write_run(folder, model_run(model, records, **settings))
    return folder


def model_run(model, records, *, seed=0, available=None, backend="vllm", options=None, **facts):
    """Judge the records and return them as a run of `model`, with the facts that a backend would add."""
    by_task = {}
    for record in records:
        by_task.setdefault(task_name(record.kind), []).append(record if record.scores else judge(record))
    shared = {"plugin_version": "0.1.0", "dataset_name": "made", "dataset_hash": "abc123", "prompt_version": "1"}
    shared |= {"options": asdict(Options(**options or {})), "chat_template_applied": True, "temperature": 0.0}
    shared |= {"scorer_version": SCORER_VERSION, "max_gen_toks": None}
    shared |= {"sampled": False, "sent": {"temperature": 0.0}} | facts
    arguments = {"pretrained": model} | ({"revision": shared.pop("revision")} if "revision" in shared else {})
    results = {
        "model_name": model,
        "model_source": backend,
        "config": {"model": backend, "model_args": arguments, "random_seed": seed},
        "configs": {task: {"metadata": {"longcode": _task_facts(task, shared) | shared}} for task in by_task},
        "n-samples": {task: {"original": available or len(rows)} for task, rows in by_task.items()},
    }
    return RunFile(results, by_task)


def _task_facts(name, shared):
    task = parse_task(name)
    loop = LOOP_VERSION if task.kind.suite.has_tools(shared["options"]["context"]) else None
    return {"task": name, "result_keys": result_keys(task), "loop_version": loop}


def scripted_records(kinds, count, right, **fields):
    """Return `count` questions a kind at five lengths. Of 20 gold names, a reply has `right(question, step)`.

    The rest of its 20 names are wrong, so each right one is 5 points.
    """
    records = []
    for kind, number, step in itertools.product(kinds, range(count), range(len(LENGTHS))):
        is_ladder = KINDS[kind].suite.name == "codeladder"
        gold, wrong = ([f"{'a.py::' if is_ladder else ''}{word}{n}" for n in range(20)] for word in ("good", "wrong"))
        kept = right(number, step)
        record = make_record(kind, number, length=LENGTHS[step], gold=gold, **fields)
        record.reply = KINDS[kind].format_reply(gold[:kept] + wrong[kept:])
        record.question_id = f"{kind}-{number}" if is_ladder else None
        record.depth = (number + step) % 5 / 5 + 0.1 if KINDS[kind].has_depth else None
        records.append(record)
    return records


def within_window(records, longest):
    """Return the records as a model leaves them whose window holds no more than the length `longest`."""
    too_long = {"status": "too_long", "reply": ""}
    return [replace(r, **too_long) if WINDOWS[r.length] > WINDOWS[longest] else r for r in records]


def probe_records(gain, *, groups=15, lengths=("2k", "4k", "8k", "16k"), kinds=("signature", "call")):
    """Return CodeReach's groups at five depths. A probe gains `gain(kind, group, distance)` bits."""
    records = []
    for kind, number, length in itertools.product(kinds, range(groups), lengths):
        depth = number % 5 / 5 + 0.1
        distance = int(WINDOWS[length] * (1 - depth))
        probe = {"name": "bakilo", "lead": "def bakilo(", "target": "a, b", "definition": "def bakilo(a, b): pass"}
        probe |= {"distance": distance, "bits": 20 - gain(kind, number, distance), "twin_bits": 20.0}
        probe |= {"bytes": 4, "is_greedy": number % 2 == 0}
        fields = {"depth": depth, "question_id": f"{kind}-{number}", "probes": [probe], "max_gen_toks": 0}
        records.append(make_record(kind, number, length=length, gold=["a, b"], **fields))
    return records
