"""Prefix caching on a real vLLM engine: `python -m benchmarks.engine`, in an environment that has vLLM."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.plain import write_tasks
from dataset_builder.settings import TOKENIZER
from lm_eval_longcode.data import open_dataset
from lm_eval_longcode.data.export import table_name
from lm_eval_longcode.harness.registration import yaml_folder
from lm_eval_longcode.tasks import LONGCODEU_KINDS, Task

KINDS = LONGCODEU_KINDS[:7]


def measure(args: argparse.Namespace, caching: bool) -> None:
    from lm_eval import simple_evaluate
    from lm_eval.models.vllm_causallms import VLLM
    from lm_eval.tasks import TaskManager

    lm = VLLM(args.model, dtype="float32", enforce_eager=True, batch_size="auto", enable_prefix_caching=caching)
    generate: Callable[..., Any] = lm.model.generate
    calls: list[tuple[float, int, int]] = []

    def watched(*a: Any, **k: Any) -> Any:
        start, outputs = time.perf_counter(), generate(*a, **k)
        tokens = sum(len(output.prompt_token_ids) for output in outputs)
        calls.append((time.perf_counter() - start, tokens, sum(output.num_cached_tokens or 0 for output in outputs)))
        return outputs

    lm.model.generate = watched

    def run(label: str, tasks: list[str], folder: Path, **more: Any) -> None:
        calls.clear()
        lm.model.reset_prefix_cache()
        manager = TaskManager(include_defaults=False, include_path=folder)
        simple_evaluate(lm, tasks=tasks, task_manager=manager, gen_kwargs={"max_gen_toks": args.reply_tokens}, **more)
        seconds, tokens, cached = map(sum, zip(*calls, strict=True))
        print(
            f"RESULT {label}: {seconds:.0f} s of generation, {tokens} prompt tokens, {cached / tokens:.0%} cached",
            flush=True,
        )

    dataset = open_dataset("v1")
    entries = list(dataset.entries("cu_p"))
    chosen = sorted(sorted(range(len(entries)), key=lambda n: entries[n].prompt_tokens or 0)[: args.contexts])
    names = [Task(kind).name for kind in KINDS]
    run(
        f"plugin, prefix caching {'on' if caching else 'off'}",
        names,
        yaml_folder(),
        samples=dict.fromkeys(names, chosen),
    )
    if not caching:
        return
    run("agent episodes", ["graphcode_upstream_1hop"], yaml_folder(), limit=args.episodes)
    with tempfile.TemporaryDirectory() as name:
        for kind in KINDS:
            samples = [dataset.load(list(dataset.entries(kind))[n]) for n in chosen]
            rows = [{"id": s.entry.id, "prompt": s.prompt, "reference": s.reference, "gold": s.gold} for s in samples]
            path = Path(name, table_name(Task(kind).name))
            path.parent.mkdir()
            pq.write_table(pa.Table.from_pylist(rows), path)
        tasks = write_tasks(Path(name, "tasks"), Path(name), KINDS)
        run("plain YAML, prefix caching on", tasks, Path(name, "tasks"), apply_chat_template=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=TOKENIZER)
    parser.add_argument("--contexts", type=int, default=1, help="the shortest of the 8k bucket are taken")
    parser.add_argument("--episodes", type=int, default=2)
    parser.add_argument("--reply-tokens", type=int, default=8)
    parser.add_argument("--caching", choices=("on", "off"), help="measure one side only")
    args = parser.parse_args()
    if args.caching:
        measure(args, args.caching == "on")
        return
    for caching in ("on", "off"):  # An engine gives its memory back only when its process ends.
        subprocess.run([sys.executable, "-m", "benchmarks.engine", *sys.argv[1:], "--caching", caching], check=True)


if __name__ == "__main__":
    main()
