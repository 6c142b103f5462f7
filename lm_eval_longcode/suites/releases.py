"""The built-in datasets, and the rules of each prompt version. Users' datasets of a version use its rules too."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from lm_eval_longcode.core.registry import Registry
from lm_eval_longcode.suites import version1 as v1
from lm_eval_longcode.suites import version2 as ladder1
from lm_eval_longcode.suites import version3 as reach1
from lm_eval_longcode.suites.rules import Rules, SuiteRules

__all__ = ["PROMPT_VERSIONS", "RELEASES", "Release", "Rules", "SuiteRules"]


class Release(NamedTuple):
    name: str
    folder: Path  # of its recipe


PROMPT_VERSIONS = Registry(
    "prompt version",
    [v1.RULES, ladder1.RULES, reach1.RULES],
    advice="The dataset needs a newer lm-eval-longcode. Upgrade it.",
)
RELEASES = Registry(
    "release",
    [Release(name, Path(__file__).with_name("recipes") / name) for name in ("v1", "ladder1", "reach1")],
)
