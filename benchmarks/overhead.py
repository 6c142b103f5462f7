"""The plugin's own cost beside the plain-YAML baseline's: `python -m benchmarks.overhead [PART ...]`.

The parts are `small`, `scoring` and `group`; without any, all run.
"""

from __future__ import annotations

import json
import logging
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.plain import plain_score, write_tasks
from benchmarks.prefix_cache import prefill_ratio
from benchmarks.runaway import LOOPS, slowest_seconds
from dataset_builder.publish import export
from lm_eval_longcode.datasets import Entry, Sample, open_dataset
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites import KINDS
from tests.support.http import Response, Server
from tests.support.kinds import LONGCODEU_KINDS

BIN = Path(sys.executable).parent
PARTS = ("small", "scoring", "group")


class Case(NamedTuple):
    entry: Entry
    shared: int  # an estimate of the context's tokens
    reply: str
    gold: Sequence[str]
    neutral: Sequence[str]


Cases = dict[tuple[int, int], Case]  # by the `key` of the prompt


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the `lm_eval` process
    working: float  # the seconds from the first request on
    memory: float  # MB
    logs: float  # MB
    prefill_ratio: float


def realistic_reply(sample: Sample, rng: random.Random) -> str:
    """Of the gold items, half are right, a fifth have lost lines, and the rest are under a wrong name."""

    def spoil(item: str) -> str:
        luck = rng.random()
        if luck < 0.5:
            return item
        if luck < 0.7:
            first, *rest = item.split("\n")
            return "\n".join([first, *(line for line in rest if rng.random() > 0.15)])
        return item.replace("def ", "def other_", 1) if "def " in item else f"other_{item}"

    return KINDS[sample.entry.kind].format_reply([spoil(item) for item in sample.gold])


def key(prompt: str) -> tuple[int, int]:
    return len(prompt), hash(prompt[-3000:])


class InstantServer(Server):
    """Gives each prompt its case's reply at once."""

    def __init__(self, cases: Cases) -> None:
        super().__init__()
        self._cases = cases
        self.sent: dict[float, Case] = {}  # by the time of the request

    def respond(self, method: str, path: str, headers: object, body: bytes) -> Response:
        if method != "POST":
            return Response({}, 404)
        case = self._cases[key(json.loads(body)["messages"][-1]["content"])]
        self.sent[time.perf_counter()] = case
        return Response({"choices": [{"index": 0, "message": {"content": case.reply}, "finish_reason": "stop"}]})


def run(name: str, folder: Path, cases: Cases, *arguments: str) -> Cost:
    server = InstantServer(cases)
    model = f"model=m,base_url={server.url}/v1/chat/completions,num_concurrent=8"
    command = [str(BIN / "lm_eval"), "--model", "local-chat-completions", "--model_args", model, *arguments]
    env = os.environ | {"HF_DATASETS_CACHE": str(folder / "arrow"), "PYTHONPATH": str(Path(__file__).parent.parent)}
    start = time.perf_counter()
    log = folder / f"{name}.log"
    with server, log.open("w") as out:
        process = subprocess.Popen(
            [*command, "--log_samples", "--output_path", folder / name], env=env, stdout=out, stderr=out
        )
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    sent = server.sent
    if status:
        raise SystemExit(log.read_text()[-3000:])
    logs = sum(path.stat().st_size for path in (folder / name).rglob("*.json*"))
    ratio = prefill_ratio((case.entry.context_id, case.shared, case.entry.prompt_tokens or 0) for case in sent.values())
    cost = Cost(
        seconds=seconds,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        working=start + seconds - min(sent),
        memory=usage.ru_maxrss * 1024 / 1e6,
        logs=logs / 1e6,
        prefill_ratio=ratio,
    )
    print(
        f"{name}: {len(sent)} samples, {seconds:.0f} s ({cost.cpu_seconds:.0f} s of CPU), "
        f"{cost.memory:.0f} MB of memory, {cost.logs:.1f} MB of logs, prompt tokens / prefill {ratio:.2f}"
    )
    return cost


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def hook_milliseconds() -> float:
    printed = subprocess.run([sys.executable, "-X", "importtime", "-c", ""], capture_output=True, text=True).stderr
    return int(re.findall(r"(\d+) \| +_lm_eval_longcode_hook", printed)[0]) / 1000


def plan_cpu_seconds() -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([BIN / "longcode", "plan", "--price", "2.5"], capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_small_things() -> None:
    print(f"start-up hook: {statistics.median(hook_milliseconds() for _ in range(11)):.2f} ms")
    seconds = timed(lambda: subprocess.run([BIN / "longcode", "--help"], capture_output=True, check=True), 11)
    print(f"longcode --help: {seconds:.2f} s")
    print(f"longcode plan: {statistics.median(plan_cpu_seconds() for _ in range(3)):.2f} s of CPU")
    print(f"slowest of {len(LOOPS)} replies of 1 MB: {max(map(slowest_seconds, LOOPS)):.2f} s")


def make_cases(name: str, kinds: Sequence[str], case_of: Callable[[Sample], Case]) -> Cases:
    dataset = open_dataset(name)
    entries = (entry for kind in kinds for entry in dataset.entries(kind))
    samples = map(dataset.load, sorted(entries, key=lambda entry: entry.context_id))
    return {key(sample.prompt): case_of(sample) for sample in samples}


def realistic_case(sample: Sample, rng: random.Random) -> Case:
    shared = (sample.entry.prompt_tokens or 0) * len(sample.context) // len(sample.prompt)
    return Case(sample.entry, shared, realistic_reply(sample, rng), sample.gold, sample.neutral)


def measure_scoring(cases: Sequence[Case]) -> None:
    """The two take turns in batches, so that other load on the machine weighs on both alike."""
    ours = theirs = 0.0
    by_task = sorted(cases, key=lambda case: case.entry.kind)  # as in a run
    for first in range(0, len(by_task), 100):
        batch = by_task[first : first + 100]
        start = time.process_time()
        for case in batch:
            KINDS[case.entry.kind].grade(case.reply, Gold(case.gold, case.neutral))
        middle = time.process_time()
        for case in batch:
            plain_score(case.entry.kind, case.reply, case.gold)
        ours += middle - start
        theirs += time.process_time() - middle
    print(f"scoring {len(cases)} replies: {ours:.1f} s of CPU against {theirs:.1f} s, {theirs / ours:.1f}x")


def measure_group(cases: Cases) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tenth, whole = (run(f"plugin-{n}", folder, cases, "--tasks", "longcodeu", "--limit", str(n)) for n in (50, 500))
        growth = whole.working / tenth.working
        print(f"10x the samples: {growth:.1f}x the time past start-up, {whole.memory / tenth.memory:.2f}x the memory")
        export(open_dataset("v1"), folder / "export")
        tasks = ",".join(write_tasks(folder / "tasks", folder / "export", LONGCODEU_KINDS))
        plain = run(
            "plain", folder, cases, "--tasks", tasks, "--include_path", str(folder / "tasks"), "--apply_chat_template"
        )
        os.sync()  # The baseline wrote gigabytes.
        # Once before the baseline and once after, so that a change in the machine's load weighs on both alike.
        seconds = statistics.mean([whole.seconds, run("plugin-again", folder, cases, "--tasks", "longcodeu").seconds])
        print(f"whole group: {seconds:.0f} s, {plain.seconds / seconds:.2f}x faster than plain YAML")


def main() -> None:
    parts = set(sys.argv[1:] or PARTS)
    if not parts <= set(PARTS):
        raise SystemExit(f"The parts are: {', '.join(PARTS)}.")
    logging.disable(logging.WARNING)  # `codebleu` warns about every function without data flow
    if "small" in parts:
        measure_small_things()
    if parts == {"small"}:
        return
    rng = random.Random(0)
    cases = make_cases("v1", LONGCODEU_KINDS, lambda sample: realistic_case(sample, rng))
    if "scoring" in parts:
        measure_scoring(list(cases.values()))
    if "group" in parts:
        measure_group(cases)


if __name__ == "__main__":
    main()
