"""Seven questions of one context on hf, beside another release: `python -m benchmarks.hf_cache --beside PYTHON`."""

from __future__ import annotations

import argparse
import sys
import tempfile

from benchmarks.hf_run import measure
from benchmarks.random_models import SHAPES, save_random_model
from benchmarks.scripted import SHARING_TASKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="sliding")
    parser.add_argument("--beside", metavar="PYTHON", help="of an environment with another release of the plugin")
    parser.add_argument("--reply-tokens", type=int, default=8)
    args = parser.parse_args()
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        # With tied embeddings or small weights, a random model repeats its last token whatever it read.
        save_random_model(folder, args.shape, 8192, tie_word_embeddings=False, initializer_range=0.05)
        for python in filter(None, (sys.executable, args.beside)):
            budget = {"max_gen_toks": args.reply_tokens}
            runs.append(measure(python, folder, SHARING_TASKS, {"lengths": "8k"}, gen_kwargs=budget))
            usage = [doc["usage"] for doc in runs[-1].docs]
            tokens, cached = (sum(one.get(key, 0) for one in usage) for key in ("prompt_tokens", "cached_tokens"))
            print(f"{python}: {runs[-1].seconds:.1f} CPU seconds; {cached:,} of {tokens:,} prompt tokens reused")
    if args.beside:
        ours, theirs = ([doc["reply"] for doc in run.docs] for run in runs)
        if ours != theirs:
            raise SystemExit(f"The replies differ: {ours} and {theirs}")
        print(f"{runs[1].seconds / runs[0].seconds:.2f}x faster, with the same replies ({len(set(ours))} distinct)")


if __name__ == "__main__":
    main()
