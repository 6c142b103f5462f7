"""What the user's generation kwargs and `--seed` mean. It is the same on every backend."""

import json
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.errors import LongcodeError

DEFAULT_SEED = 1234  # the harness's, for a model and for all but the first value of --seed


def temperature_of(decoding: Mapping[str, Any]) -> float | None:
    """Return the temperature that is asked for: 0 unless sampling is. None leaves it out of a request."""
    if decoding.get("do_sample") is False:
        return 0.0
    temperature = decoding.get("temperature", 1.0 if decoding.get("do_sample") else 0.0)
    if temperature is None:
        return None
    if isinstance(temperature, bool) or not isinstance(temperature, (int, float)) or not temperature >= 0:
        raise LongcodeError(f"Wrong temperature {temperature!r}. Give a number, 0 or more.")
    return float(temperature)


def run_seed(seeds: Sequence[int | None] | None) -> int:
    """Make one number of the four values of `--seed`. A run that sets none of them is a new draw each time."""
    if seeds is None or tuple(seeds) == (0, DEFAULT_SEED, DEFAULT_SEED, DEFAULT_SEED):
        return DEFAULT_SEED
    if len(set(seeds)) > 1:
        return mix(*seeds)
    return secrets.randbits(31) if seeds[0] is None else seeds[0]


def draw_seed(model_seed: int, seed_of_run: int, draw: int) -> int:
    """Return the seed of one draw. Where the user set just one of the two seeds, the first draw has that one."""
    if draw == 0 and DEFAULT_SEED in (model_seed, seed_of_run):
        return seed_of_run if model_seed == DEFAULT_SEED else model_seed
    return mix(model_seed, seed_of_run, draw)


def mix(*parts: object) -> int:
    """Return a seed that depends on every part, and that any backend takes."""
    return int(text_hash(json.dumps(parts)), 16) % 2**31
