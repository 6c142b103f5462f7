"""`evaluate_model` and `LongcodeCallback`, with a real `Trainer` and a tiny model."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from lm_eval_longcode.errors import LongcodeError
from tests.backends.test_likelihood import RECIPE, codereach
from tests.support import STORED
from tests.support.runs import program
from tests.support.tiny_models import save_tiny, tiny_model, tiny_tokenizer

REACH = {"dataset": RECIPE, "lengths": "2k"}
LADDER = {"dataset": str(STORED / "format_2/recipe"), "context": "none"}
SAMPLING = {"gen_kwargs": {"temperature": 1.0, "max_gen_toks": 3}}


def train(folder, has_callback, has_adapter=False, **more):
    """Train for four steps with dropout. Return the trainer's log."""
    import peft
    import torch
    from transformers import Trainer, TrainingArguments, default_data_collator

    from lm_eval_longcode.training import LongcodeCallback

    torch.manual_seed(0)
    model = tiny_model(attention_dropout=0.3)
    if has_adapter:
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", lora_dropout=0.3))
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(2, 700, (16, 24))]
    settings = {"max_steps": 4, "logging_steps": 1, "per_device_train_batch_size": 2, "learning_rate": 0.01}
    settings |= {"use_cpu": True, "report_to": [], "disable_tqdm": True, "save_steps": 3} | more
    trainer = Trainer(model, TrainingArguments(folder, **settings), default_data_collator, rows)
    trainer.processing_class = tiny_tokenizer()
    if has_callback:
        trainer.add_callback(LongcodeCallback(trainer, "codereach", 2, every=2, **REACH))
        trainer.add_callback(LongcodeCallback(trainer, "codeladder_find", **LADDER, **SAMPLING))
    trainer.train()
    return trainer


def logged(trainer, key):
    return {row["step"]: row[key] for row in trainer.state.log_history if key in row}


def test_it_gives_the_commands_results_and_leaves_all_as_it_was(lm_eval, tmp_path):
    import numpy
    import torch

    from lm_eval_longcode.training import evaluate_model

    model, tokenizer = tiny_model(attention_dropout=0.5).train(), tiny_tokenizer()
    model.model.norm.eval()
    model(torch.tensor([[5, 6, 7]])).logits.sum().backward()

    def state():
        tensors = [torch.get_rng_state(), *model.parameters(), *(weight.grad for weight in model.parameters())]
        generators = [random.getstate(), numpy.random.get_state()[1].tolist(), torch.initial_seed()]
        modes = [module.training for module in model.modules()]
        return [tensor.tolist() for tensor in tensors], generators, modes, tokenizer.pad_token

    before = state()
    results = evaluate_model(model, tokenizer, "codereach", 2, **REACH)
    assert evaluate_model(model, tokenizer, ["codeladder_find"], **LADDER, **SAMPLING)["codeladder_find/coverage"] == 1
    assert state() == before
    folder = save_tiny(tmp_path / "model")
    run = lm_eval(
        *codereach(2, lengths="2k"), "--model", "hf", "--model_args", f"pretrained={folder}", "--device", "cpu"
    )
    assert {"codereach/gain", "codereach_call/gain_0002k", "codereach_signature/bits_per_byte"} <= results.keys()
    assert results == pytest.approx({key: run.value(*key.split("/")) for key in results})


def test_a_second_call_loads_and_tokenizes_nothing_and_sees_the_new_weights(monkeypatch):
    from lm_eval_longcode.training import evaluate_model

    model, tokenizer = tiny_model(), tiny_tokenizer()
    first = evaluate_model(model, tokenizer, "codereach_call", 1, **REACH)
    monkeypatch.delattr("lm_eval_longcode.backends.likelihood.tokenize")
    monkeypatch.delattr("lm_eval_longcode.datasets.recipe.Recipe.load")
    assert evaluate_model(model, tokenizer, "codereach_call", 1, **REACH) == first
    model.lm_head.weight.data *= 2
    assert evaluate_model(model, tokenizer, "codereach_call", 1, **REACH) != first


@pytest.mark.parametrize("wrong", [{"lenghts": "2k"}, {"limit": 0.5}, {"lengths": "3k"}])
def test_a_wrong_option_is_named(wrong):
    from lm_eval_longcode.training import evaluate_model

    with pytest.raises(LongcodeError, match=r"lenghts|limit|3k"):
        evaluate_model(None, tiny_tokenizer(), "codereach", **REACH | wrong)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"has_adapter": True, "gradient_checkpointing": True, "bf16": True}])
def test_the_callback_logs_its_results_and_changes_no_loss(tmp_path, settings):
    plain, watched = (train(tmp_path, has_callback, **settings) for has_callback in (False, True))
    assert logged(watched, "loss") == logged(plain, "loss") and len(logged(plain, "loss")) == 4
    gains = logged(watched, "codereach/gain")
    assert list(gains) == [2, 4] and gains[2] != gains[4]
    assert list(logged(watched, "codeladder_find/score")) == [3, 4]


@pytest.mark.slow
def test_two_processes_share_the_work_and_change_no_loss(tmp_path):
    from tests.backends.test_real_model import free_port

    launch = [program("torchrun"), "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    launch += ["-m", "tests.test_training", tmp_path]
    done = subprocess.run(launch, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-3000:]
    for rank in (0, 1):
        losses, gains = json.loads((tmp_path / f"rank{rank}").read_text())
        assert losses[0] == losses[1] and len(losses[0]) == 4 and gains[0] == pytest.approx(gains[1])


if __name__ == "__main__":
    import sys

    from lm_eval_longcode.training import evaluate_model

    trainers = [train(sys.argv[1], has_callback, has_adapter=True) for has_callback in (False, True)]
    alone = evaluate_model(trainers[1].model_wrapped, tiny_tokenizer(), "codereach", 2, **REACH)["codereach/gain"]
    found = [logged(trainer, "loss") for trainer in trainers], [alone, logged(trainers[1], "codereach/gain")[4]]
    Path(sys.argv[1], f"rank{os.environ['RANK']}").write_text(json.dumps(found))
