"""The built-in datasets, and what stored datasets refer to. None of it may change once it is released."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.registry import Registry
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.codeladder.rendering import LadderColumns, LadderRenderer
from lm_eval_longcode.suites.codereach.rendering import ReachColumns, ReachRenderer
from lm_eval_longcode.suites.graphcode.rendering import GraphCodeColumns, GraphCodeRenderer
from lm_eval_longcode.suites.longcodeu.rendering import LongCodeUColumns, LongCodeURenderer
from lm_eval_longcode.suites.stored import StoredForm


class Release(NamedTuple):
    name: str
    folder: Path  # of its recipe


class PromptVersion(NamedTuple):
    """The label that a dataset bears. All versions word a suite alike; a later one only has more suites or files."""

    name: str
    files: FileFilter  # those of a source that are read


# A successor stands before the dataset that it replaces.
_RECIPES = ("graphcode/graph2", "longcodeu/v1", "codeladder/ladder2", "codeladder/ladder1", "codereach/reach1")
RELEASES = Registry("release", [Release(Path(recipe).name, Path(__file__).parent / recipe) for recipe in _RECIPES])
STORED_FORMS = {
    "longcodeu": StoredForm(LongCodeURenderer, LongCodeUColumns),
    "graphcode": StoredForm(GraphCodeRenderer, GraphCodeColumns),
    "codeladder": StoredForm(LadderRenderer, LadderColumns),
    "codereach": StoredForm(ReachRenderer, ReachColumns),
}

FILES = FileFilter(
    code_suffixes=(".py", ".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"),
    prose_suffixes=(".md", ".mdx", ".qmd", ".rst"),
    names=("PKG-INFO", "METADATA", "package.json", "pyproject.toml"),
    fixed_cache_tag="",
)
_FILES_WITH_RUST = replace(FILES, code_suffixes=(*FILES.code_suffixes, ".rs"), fixed_cache_tag=None)
NEWEST = PromptVersion("3", _FILES_WITH_RUST)  # that of the datasets that the builder writes
PROMPT_VERSIONS = Registry(
    "prompt version",
    [PromptVersion("1", FILES), PromptVersion("2", _FILES_WITH_RUST), NEWEST],
    advice="The dataset needs a newer lm-eval-longcode. Upgrade it.",
)


def stored_form(kind: str) -> StoredForm:
    return STORED_FORMS[KINDS[kind].suite.name]
