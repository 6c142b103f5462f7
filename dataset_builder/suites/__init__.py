"""The suites that the builder makes. A new one is a folder and a line in `BUILDER_SUITES`."""

from collections.abc import Iterable

from dataset_builder.suites.codeladder import CODELADDER
from dataset_builder.suites.codereach import CODEREACH
from dataset_builder.suites.graphcode import GRAPHCODE
from dataset_builder.suites.longcodeu import LONGCODEU
from dataset_builder.suites.suite import BuilderSuite
from lm_eval_longcode.core.registry import Registry
from lm_eval_longcode.suites import KINDS

BUILDER_SUITES = Registry("suite", [LONGCODEU, GRAPHCODE, CODELADDER, CODEREACH])


def suite_of(kind: str) -> BuilderSuite:
    return BUILDER_SUITES[KINDS[kind].suite.name]


def suites_of(kinds: Iterable[str]) -> list[BuilderSuite]:
    return list(dict.fromkeys(suite_of(kind) for kind in kinds))
