"""Prefix caching on a real vLLM engine: `python -m benchmarks.engine`, in an environment that has vLLM."""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.agent_cache import scripted_agent
from benchmarks.plain import write_tasks
from benchmarks.random_models import save_random_model
from benchmarks.scripted import AGENT_TASKS, SHARING_TASKS, SMALL_MODEL, evaluate, jobs_of, lexical_replies
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.datasets.export import table_name
from lm_eval_longcode.runner.scheduling import run_jobs
from lm_eval_longcode.suites.tasks import parse_task

OPTIONS = {"lengths": "8k"}
PLUGIN = "plugin"
UNCACHED = "plugin, prefix caching off"


class Cost(NamedTuple):
    seconds: float  # of generation
    tokens: int  # of the prompts
    cached: int


class Engine:
    """A vLLM model whose calls are timed."""

    def __init__(self, args: argparse.Namespace, caching: bool) -> None:
        from lm_eval.models.vllm_causallms import VLLM

        longest = max(job.tokens for job in jobs_of(SHARING_TASKS, args.contexts, **OPTIONS))
        self.lm = VLLM(
            args.model,
            dtype=args.dtype,
            enforce_eager=True,
            max_model_len=WINDOWS["8k"],
            enable_prefix_caching=caching,
            block_size=args.block_size,
            num_gpu_blocks_override=math.ceil(args.cached_contexts * longest / args.block_size),
        )
        self._generate: Callable[..., Any] = self.lm.model.generate
        self.lm.model.generate = self._timed
        self._calls: list[Cost] = []

    def _timed(self, *args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        outputs = self._generate(*args, **kwargs)
        seconds = time.perf_counter() - start
        tokens = sum(len(output.prompt_token_ids) for output in outputs)
        self._calls.append(Cost(seconds, tokens, sum(output.num_cached_tokens or 0 for output in outputs)))
        return outputs

    def run(self, tasks: list[str], reply_tokens: int, *, keep_cache: bool = False, **more: Any) -> Cost:
        self._calls.clear()
        if not keep_cache:
            self.lm.model.reset_prefix_cache()
        evaluate(self.lm, tasks, dict(OPTIONS), gen_kwargs={"max_gen_toks": reply_tokens}, **more)
        return self._total()

    def run_episodes(self, limit: int) -> Cost:
        self._calls.clear()
        run_jobs(jobs_of(AGENT_TASKS, limit), scripted_agent(self.lm, lexical_replies(AGENT_TASKS, limit)))
        return self._total()

    def _total(self) -> Cost:
        return Cost(*map(sum, zip(*self._calls, strict=True)))


def run_plain_yaml(engine: Engine, contexts: int, reply_tokens: int) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        for task in SHARING_TASKS:
            samples = (job.dataset.load(job.entry) for job in jobs_of([task], contexts, **OPTIONS))
            rows = [{"id": s.entry.id, "prompt": s.prompt, "reference": s.reference, "gold": s.gold} for s in samples]
            path = Path(name, table_name(task))
            path.parent.mkdir()
            pq.write_table(pa.Table.from_pylist(rows), path)
        tasks = write_tasks(Path(name, "tasks"), Path(name), [parse_task(task).kind.name for task in SHARING_TASKS])
        return engine.run(tasks, reply_tokens, folder=Path(name, "tasks"), apply_chat_template=True)


def measure(args: argparse.Namespace, caching: bool) -> dict[str, Cost]:
    engine = Engine(args, caching)
    engine.lm.model.generate("Warm up. " * 100, use_tqdm=False)
    ours = engine.run(SHARING_TASKS, args.reply_tokens, limit=args.contexts)
    if not caching:
        return {UNCACHED: ours}
    costs = {PLUGIN: ours}
    if args.profile:
        first, *others = SHARING_TASKS
        costs["prefill of each context's first prompt"] = engine.run([first], 1, limit=args.contexts)
        costs["prefill of the other questions"] = engine.run(others, 1, keep_cache=True, limit=args.contexts)
    if args.plain:
        costs["plain YAML"] = run_plain_yaml(engine, args.contexts, args.reply_tokens)
    if args.episodes:
        costs["agent episodes"] = engine.run_episodes(args.episodes)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--wide", action="store_true", help="run one random layer of a 7B model's shape in its place")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--contexts", type=int, default=1, help="the first of the 8k bucket are taken")
    parser.add_argument("--cached-contexts", type=int, default=4, help="the size of the engine's cache")
    parser.add_argument("--block-size", type=int, default=128, help="tokens; 128 is the default on a CPU")
    parser.add_argument("--episodes", type=int, default=0, help="also time so many of each GraphCode task")
    parser.add_argument("--reply-tokens", type=int, default=8)
    parser.add_argument("--plain", action="store_true", help="run plain YAML tasks too")
    parser.add_argument("--profile", action="store_true", help="time the prefill of contexts and of questions apart")
    parser.add_argument("--side", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        args.side.write_text(json.dumps(measure(args, args.side.name == "on")))
        return
    costs: dict[str, Cost] = {}
    with tempfile.TemporaryDirectory() as name:
        command = [sys.executable, "-m", "benchmarks.engine", *sys.argv[1:]]
        if args.wide:
            save_random_model(f"{name}/model", "wide", WINDOWS["8k"])
            command += ["--model", f"{name}/model"]
        for side in (Path(name, "on"), Path(name, "off")):  # An engine frees its memory only when its process ends.
            subprocess.run([*command, "--side", side], check=True)
            costs |= {label: Cost(*cost) for label, cost in json.loads(side.read_text()).items()}
    for label, (seconds, tokens, cached) in costs.items():
        print(f"{label}: {seconds:.1f} s, {tokens} prompt tokens, of which {cached} were cached")
    ours = costs[PLUGIN]
    speed_up = costs[UNCACHED].seconds / ours.seconds
    allowed = ours.tokens / (ours.tokens - ours.cached)
    print(f"prefix caching: {speed_up:.2f}x faster, where the cached tokens allow {allowed:.2f}x")
    print(f"that is {speed_up / allowed:.0%}")


if __name__ == "__main__":
    main()
