"""Runs `lm_eval` with an hf backend that shards on a CPU, which the stock one does not. It logs what it reads."""

import json
import os
import sys
from pathlib import Path

import lm_eval.models
from accelerate import Accelerator
from lm_eval.api.registry import register_model
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

from lm_eval_longcode.core.task_files import yaml_folder


@register_model("sharded")
class Sharded(HFLM):
    def __init__(self, *args, **kwargs):
        accelerator = Accelerator(cpu=True)
        super().__init__(*args, **kwargs)
        self.accelerator = accelerator
        self._rank, self._world_size = self.accelerator.process_index, self.accelerator.num_processes
        self.model.get_input_embeddings().register_forward_hook(self._log)

    def _log(self, module, inputs, output):
        with Path(os.environ["ANSWERED"], f"rank{self.rank}").open("a") as log:
            log.write(f"{output.shape[1]}\n")


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    manager = TaskManager(include_defaults=False, include_path=yaml_folder(), metadata=arguments.pop("metadata"))
    if results := lm_eval.simple_evaluate("sharded", task_manager=manager, **arguments):
        Path(os.environ["ANSWERED"], "results.json").write_text(
            json.dumps({key: results[key] for key in ("results", "samples")})
        )
