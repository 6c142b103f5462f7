"""What decides a build's output, besides its sources."""

import random
from dataclasses import dataclass
from typing import Literal

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDERS = ("sentence-transformers/all-MiniLM-L6-v2",)


@dataclass(frozen=True)
class Settings:
    """A suite's build function gets these narrowed to its own kinds, and with its defaults filled in."""

    kinds: tuple[str, ...]
    lengths: tuple[str, ...] = ()  # empty for each suite's default
    samples: int = 0  # for each task and length; 0 for each suite's default
    graph_samples: int = 125  # for each GraphCode task
    seed: int = 0
    tokenizer: str = TOKENIZER
    embedders: tuple[str, ...] = EMBEDDERS
    trust_remote_code: bool = False
    names: Literal["replaced", "real"] = "replaced"  # of CodeLadder's functions

    def random(self, *purpose: object) -> random.Random:
        """Return a generator of its own for each purpose. A string seed does not depend on the hash seed."""
        return random.Random("/".join(map(str, (self.seed, *purpose))))
