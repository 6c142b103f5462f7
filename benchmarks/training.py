"""What `LongcodeCallback` costs, and that it changes no loss: `python -m benchmarks.training`."""

from __future__ import annotations

import argparse
import tempfile
import time
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    default_data_collator,
    set_seed,
)

from benchmarks.reach import BASE_MODEL
from lm_eval_longcode.training import LongcodeCallback

STEPS = 3


class Timed(LongcodeCallback):
    """After each call, the model's body alone reads the same tokens."""

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        model, texts = kwargs["model"], []
        with model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: texts.append(inputs[0])):
            start = time.process_time()
            super().on_step_end(args, state, control)
            ours = time.process_time() - start
        model.eval()
        with torch.no_grad():
            start = time.process_time()
            for ids in texts:
                model.base_model(ids, use_cache=False)
            bare = time.process_time() - start
        model.train()
        tokens = sum(ids.numel() for ids in texts)
        print(
            f"call {state.global_step}: {tokens:,} tokens, {ours:.1f} CPU seconds, bare {bare:.1f}: {ours / bare:.2f}x"
        )


def losses(args: argparse.Namespace, has_callback: bool) -> list[float]:
    set_seed(0)
    changes = {"num_hidden_layers": args.layers, "attention_dropout": 0.1}
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype="float32", **changes)
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(1000, (STEPS, 32))]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"per_device_train_batch_size": 1, "logging_steps": 1, "save_strategy": "no", "report_to": []}
        trainer = Trainer(model, TrainingArguments(folder, max_steps=STEPS, **settings), default_data_collator, rows)
        if has_callback:
            tokenizer = AutoTokenizer.from_pretrained(args.model)
            trainer.add_callback(Timed(trainer, "codereach", args.limit, every=1, tokenizer=tokenizer, lengths="2k"))
        trainer.train()
    return [row["loss"] for row in trainer.state.log_history if "loss" in row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=BASE_MODEL)
    parser.add_argument("--layers", type=int, default=4, help="keep only the first so many, to save time")
    parser.add_argument("--limit", type=int, default=1)
    args = parser.parse_args()
    plain, watched = losses(args, False), losses(args, True)
    if plain != watched:
        raise SystemExit(f"The losses differ: {plain} and {watched}")
    print(f"The losses are the same: {plain}")


if __name__ == "__main__":
    main()
