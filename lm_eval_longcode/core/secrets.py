"""Keeps keys and passwords out of what is saved or printed."""

import re
from collections.abc import Mapping
from typing import Any

MASK = "***"
# A setting is secret by its name. The tokens of a tokenizer and the keys of a task's results are the exceptions.
_NAME = (
    r"(?!(?:\w*_)?(?:[be]os|eot|pad|unk|sep|cls|mask|prefix|stop|start|end)_token\b|(?:result|main)_keys?\b)"
    r"(?:[\w-]{0,60}(?:(?:api|access|subscription)[_-]?key|secret|passw(?:or)?d|passphrase|authorization|credential"
    r"|cookie)[\w-]{0,60}|[\w-]{0,60}(?:key|keys|token|auth|bearer|jwt|headers?)|sig|code|pwd|pass)"
)
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
_ADDRESS_NAME = re.compile(r"\w*(?:url|base|endpoint|host)", re.IGNORECASE)
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_SECRETS_IN_TEXT = [
    re.compile(rf"((?:^|[,?&\s])(?:{_NAME})=)(?:\{{[^}}]*\}}|{_QUOTED}|[^,&\s]+)", re.IGNORECASE),  # a=1,api_key=2
    re.compile(rf"""(["'](?:{_NAME})["']: ?)(?:\{{[^}}]*\}}|\[[^\]]*\]|{_QUOTED})""", re.IGNORECASE),  # JSON
    re.compile(r"(://)[^/\s,]+(?=@)"),
    re.compile(r"(\bBearer )[\w.~+/=-]+|\b(?:sk-|hf_(?=[A-Za-z0-9]{30})|AIza)[\w-]{8,}"),
]
_ADDRESS_IN_TEXT = re.compile(rf"((?:^|[,\s\"']){_ADDRESS_NAME.pattern}(?:=|[\"']: ?[\"']))([^,\s\"']+)", re.IGNORECASE)
# Gateways put a token into the path, where nothing marks it. So only the words of the common APIs are kept.
_PATH_WORD = re.compile(
    r"|v\d+(?:beta\d*)?|api|chat|completions?|complete|messages|responses|models|openai|anthropic|deployments|generate"
)


def masked(value: Any, name: str = "") -> Any:
    """Return a copy of settings without their secrets, at any depth. They may be text, as in `a=1,b=2` or JSON."""
    is_secret = bool(_SECRET_NAME.fullmatch(name))
    if isinstance(value, Mapping):
        return {key: masked(item, name if is_secret else str(key)) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [masked(item, name) for item in value]
    if is_secret and value and value is not True:
        return MASK
    if not isinstance(value, str):
        return value
    if _ADDRESS_NAME.fullmatch(name):
        return masked_url(value)
    return _masked_text(_ADDRESS_IN_TEXT.sub(lambda found: found[1] + masked_url(found[2]), value))


def masked_url(url: str) -> str:
    """Return an API's address without its password, its query's values, and the parts of its path that may be keys."""
    parts = re.fullmatch(r"([^/]*//[^/?]*)([^?]*)(.*)", url, re.DOTALL)
    if parts is None:
        return _masked_text(url)
    path = "/".join(word if _PATH_WORD.fullmatch(word) else MASK for word in parts[2].split("/"))
    return _masked_text(parts[1]) + path + re.sub(r"(?<!api-version)=[^&]*", f"={MASK}", parts[3])


def _masked_text(text: str) -> str:
    for pattern in _SECRETS_IN_TEXT:
        text = pattern.sub(lambda found: (found[1] or "") + MASK, text)
    return text
