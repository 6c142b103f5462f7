"""Keeps keys and passwords out of what is saved or printed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

MASK = "***"
_NAME = (
    r"[\w-]*(?:(?:api|access|subscription)[_-]?key|secret|password|authorization|credentials|cookie)[\w-]*"
    r"|(?:[\w-]*(?:auth|hf|hub|api|access|session|bearer|azure_ad)[_-])?token|key|sig|code|\w*headers?"
)
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
# In `a=1,api_key=2`, and in a URL's query.
_ASSIGNMENT = re.compile(rf"((?:^|[,?&])\s*(?:{_NAME})=)(?:\{{[^}}]*\}}|[^,&]*)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s,]+@")


def masked(value: Any, is_secret: bool = False) -> Any:
    """Return a copy of settings, given as a mapping or as `a=1,b=2`, without their secrets."""
    if isinstance(value, Mapping):
        return {key: masked(item, is_secret or bool(_SECRET_NAME.fullmatch(str(key)))) for key, item in value.items()}
    if is_secret and value and value is not True:
        return MASK
    if isinstance(value, str):
        return _URL_PASSWORD.sub(f"{MASK}@", _ASSIGNMENT.sub(rf"\1{MASK}", value))
    return value
