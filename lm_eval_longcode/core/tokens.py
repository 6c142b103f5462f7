"""Tokenising prompts that share a long beginning."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lm_eval_longcode.errors import LongcodeError

Encode = Callable[[str], list[int]]
OVERLAP = 600  # characters
# For estimates without a tokenizer: what code usually has, and a high value for estimates that must be low.
CHARACTERS_PER_TOKEN, MAX_CHARACTERS_PER_TOKEN = 4, 5


def load_tokenizer(name: str) -> Encode:
    """Load a tokenizer from a Hub id, a model's folder or a `tokenizer.json`. No code is run."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer

    path = Path(name).expanduser()
    try:
        if path.exists():
            file = str(path / "tokenizer.json" if path.is_dir() else path)
        else:
            cached = try_to_load_from_cache(name, "tokenizer.json")
            file = cached if isinstance(cached, str) else hf_hub_download(name, "tokenizer.json")
        return _encoder(Tokenizer.from_file(file))
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise LongcodeError(
            f"Cannot load the tokenizer {name!r} ({str(error).strip().splitlines()[0]}). Give the Hub id or the "
            "folder of a model that has a tokenizer.json."
        ) from error


def _encoder(tokenizer: Any) -> Encode:
    """Return a function that encodes a whole text, with no padding and no special tokens."""
    if hasattr(tokenizer, "compile"):  # `tokenizers` 1.0 and later
        compiled = tokenizer.compile()
        return lambda text: compiled.encode(text, add_special_tokens=False, padding=None, truncation=None).ids
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda text: tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids


def seam(head: str) -> int:
    """Where to start tokenising again, to see how `head` joins what follows it."""
    return max(0, len(head) - OVERLAP)


def common_length(first: list[int], second: list[int]) -> int:
    """Return how many tokens the two lists have in common at their start."""
    for position, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return position
    return min(len(first), len(second))


class PrefixEncoder:
    """Gives `encode(text)`, but pays only once for the beginning that texts share."""

    def __init__(self, encode: Encode, keep: int = 4) -> None:
        self._encode = encode
        self._keep = keep
        self._seen: OrderedDict[str, tuple[list[int], list[int]]] = OrderedDict()

    def __call__(self, text: str, shared: int) -> list[int]:
        """`text[:shared]` is the part that other texts have too."""
        head = text[:shared]
        start = seam(head)
        if start == 0:
            return self._encode(text)
        tail = self._encode(text[start:])
        if head in self._seen:
            whole, known_tail = self._seen[head]
            # The first tokens of a tail are spoilt by the cut, and the last that two tails share by what
            # follows them. The splice is made in between, if the whole text's tokens agree there.
            middle = min(common_length(tail, known_tail), OVERLAP // 8) // 2
            rest = known_tail[middle:]
            if middle >= 8 and whole[-len(rest) :] == rest:
                return whole[: -len(rest)] + tail[middle:]
        ids = self._encode(text)
        self._seen[head] = (ids, tail)
        if len(self._seen) > self._keep:
            self._seen.popitem(last=False)
        return ids
