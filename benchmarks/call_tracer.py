"""A pytest plugin that records which function of a package calls which, while its tests run."""

from __future__ import annotations

import json
import os
import sys
import threading
from types import FrameType
from typing import Any

ROOT = os.environ["TRACE_ROOT"]
_edges: set[tuple[tuple[str, int, str], tuple[str, int, str]]] = set()


def _place(frame: FrameType) -> tuple[str, int, str]:
    code = frame.f_code
    return code.co_filename.removeprefix(ROOT), code.co_firstlineno, code.co_name


def _profile(frame: FrameType, event: str, _: Any) -> None:
    if event == "call" and frame.f_code.co_filename.startswith(ROOT):
        caller = frame.f_back
        while caller and caller.f_code.co_name in ("<listcomp>", "<dictcomp>", "<setcomp>"):
            caller = caller.f_back
        if caller and caller.f_code.co_filename.startswith(ROOT):
            _edges.add((_place(caller), _place(frame)))


def pytest_runtest_setup() -> None:
    sys.setprofile(_profile)
    threading.setprofile(_profile)


def pytest_sessionfinish() -> None:
    sys.setprofile(None)
    with open(os.environ["TRACE_OUT"], "w") as out:
        json.dump(sorted(_edges), out)
