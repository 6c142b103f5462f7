"""Tokens prefilled on a server with data-parallel replicas: `python -m benchmarks.replicas [--old CHECKOUT]`.

The server is on loopback and runs no model. As `vllm serve` does, it keeps a prefix cache for each replica, honours
the header `X-data-parallel-rank`, and lists its replicas under `/metrics`. A request without the header goes to the
next replica in turn. A token is four characters. The figures are counts, and do not depend on load.
"""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

from tests.support.http import Response, Server

BLOCK = 512  # characters
CACHE_TOKENS = 1_000_000  # of a replica; about what a 7B model leaves on an 80 GB GPU
DATASETS = {"longcodeu": "v1", "codeladder": "ladder1", "graphcode": "v1"}  # Older checkouts have these too.
_CLIENT = """
import sys, lm_eval, lm_eval.tasks, lm_eval_longcode.task_yamls as yamls
suite, dataset, limit, arguments = sys.argv[1:]
folders, options = list(yamls.__path__), {"dataset": dataset}
tasks = lm_eval.tasks.TaskManager(include_defaults=False, include_path=folders, metadata=options)
lm_eval.simple_evaluate("local-chat-completions", arguments, [suite], limit=int(limit) or None, task_manager=tasks)
"""


class ReplicaServer(Server):
    """`answer` gives the reply to a request's messages. `engine` is how it tells its replicas, if it does."""

    def __init__(self, replicas: int, answer: Callable[[list[Any]], str], engine: str = "vllm") -> None:
        super().__init__()
        self._answer, self._engine = answer, engine
        self._caches: list[OrderedDict[int, None]] = [OrderedDict() for _ in range(replicas)]
        self._in_turn, self._lock = itertools.cycle(range(replicas)), threading.Lock()
        self.prefilled = [0] * replicas

    def respond(self, method: str, path: str, headers: Any, body: bytes) -> Response:
        if method != "POST":
            return self._page(path)
        messages = json.loads(body)["messages"]
        text = "".join(f"<{message['role']}>{message['content']}" for message in messages)
        blocks = (text[start : start + BLOCK] for start in range(0, len(text) - BLOCK, BLOCK))
        prefixes = list(itertools.accumulate(blocks, lambda before, block: hash((before, block)), initial=0))[1:]
        with self._lock:
            rank = int(headers.get("X-data-parallel-rank") or next(self._in_turn))
            cache = self._caches[rank]
            cached = BLOCK * sum(1 for _ in itertools.takewhile(cache.__contains__, prefixes))
            self.prefilled[rank] += (len(text) - cached) // 4
            for prefix in reversed(prefixes):  # A text's end is dropped before its start.
                cache[prefix] = None
                cache.move_to_end(prefix)
            while len(cache) * BLOCK > 4 * CACHE_TOKENS:
                cache.popitem(last=False)
        return Response({"choices": [{"message": {"content": self._answer(messages)}, "finish_reason": "stop"}]})

    def _page(self, path: str) -> Response:
        ranks = range(len(self.prefilled))
        gauges = "".join(f'\nvllm:num_requests_running{{engine="{rank}",model_name="m"}} 0.0' for rank in ranks)
        pages = {
            "/v1/models": {"data": [{"id": "m", "owned_by": self._engine}]},
            "/metrics": f"# TYPE vllm:num_requests_running gauge{gauges}\n".encode(),
            "/get_server_info": {"dp_size": len(ranks)},
        }
        return Response(pages.get(path, {}), 200 if path in pages else 404)


def main() -> None:
    from benchmarks.scripted import AGENT_TASKS, jobs_of
    from lm_eval_longcode.runner.baselines import play

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--old", type=Path, help="an older checkout, with its own .venv")
    parser.add_argument("--replicas", type=int, default=8)
    parser.add_argument("--limit", type=int, default=60, help="samples of each task; 0 for all")
    parser.add_argument("--suites", nargs="+", choices=DATASETS, default=list(DATASETS))
    args = parser.parse_args()
    jobs = jobs_of(AGENT_TASKS, args.limit or None, dataset="v1") if "graphcode" in args.suites else []
    transcripts = {turns[0]["content"]: turns for turns in (play("lexical", job).transcript for job in jobs)}

    def answer(messages: list[Any]) -> str:
        """An agent explores as the `lexical` baseline does."""
        turns = transcripts.get(messages[0]["content"], [])
        return str(turns[len(messages)]["content"]) if len(messages) < len(turns) else "No."

    def prefilled(suite: str, replicas: int, checkout: Path | None = None) -> list[int]:
        python = checkout / ".venv/bin/python" if checkout else sys.executable
        with ReplicaServer(replicas, answer) as server:
            model = f"model=m,base_url={server.url}/v1/chat/completions,num_concurrent={8 * replicas}"
            command = [str(python), "-c", _CLIENT, suite, DATASETS[suite], str(args.limit), model]
            done = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr[-3000:])
        return server.prefilled

    for suite in args.suites:
        alone = sum(prefilled(suite, 1))
        print(f"{suite}: one replica prefills {alone:,} tokens", flush=True)
        for name, checkout in [("this checkout", None), *([(str(args.old), args.old)] if args.old else [])]:
            tokens = prefilled(suite, args.replicas, checkout)
            busiest = max(tokens) / fmean(tokens)
            print(f"  {name}: {sum(tokens) / alone:.2f}x that; the busiest has {busiest:.2f}x the mean", flush=True)


if __name__ == "__main__":
    main()
