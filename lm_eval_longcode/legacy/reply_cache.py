"""How earlier releases keyed and saved their replies, so that their caches still serve."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any


def hf_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    """They did not know a Hub model's commit."""
    return {key: value for key, value in identity.items() if key != "commit"}


def sglang_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    """The same. Replies of a folder or of quantized weights are not looked up: they may be another model's."""
    return {key: value for key, value in identity.items() if key != "weights" or not isinstance(value, str)}


def vllm_identity(identity: Mapping[str, Any], model_args: Mapping[str, Any], config: Any) -> dict[str, Any]:
    """They took the commit from the model's configuration, and counted one argument that changes no reply."""
    retention = {key: value for key, value in model_args.items() if key == "prefix_cache_retention_interval"}
    weights = [getattr(config, "_commit_hash", None), *identity["weights"][1:]]
    return {**identity, "arguments": identity["arguments"] | retention, "weights": weights}


def vllm_decoding(decoding: Mapping[str, Any]) -> Mapping[str, Any]:
    """They sampled when neither setting was given, and those replies stand under the key without a temperature."""
    if "temperature" not in decoding and decoding.get("do_sample") is None:
        return {**decoding, "temperature": 0.0}
    return decoding


def is_false_refusal(detail: str, says_too_long: Callable[[int, str], bool]) -> bool:
    """They saved some passing faults and low token counts as `too_long`."""
    if response := re.fullmatch(r"HTTP (413|500): (.*)", detail):
        return not says_too_long(int(response[1]), response[2])
    return detail.startswith("The server cut a prompt")
