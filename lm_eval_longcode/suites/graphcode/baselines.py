"""What the GraphCode baselines share. They read the question and the tree, and never the gold."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.languages import LANGUAGES, language_of
from lm_eval_longcode.scoring.names import format_answer
from lm_eval_longcode.scoring.words import unused
from lm_eval_longcode.suites.kind import Steps, ToolCaller

CALLED_NAME = re.compile(r"(\w+)\(")
# The published scores of the baselines on `v1` rest on this one pattern for its three languages.
_V1_DEFINITION = (
    r"\b(?:def|function\*?) +(\w+)|(?:const|let) (\w+)\b[^=]*= *(?:async *)?(?:\(|\w+ =>)|"
    r"^\s+(?:(?:async|static|private|public) )*(?!if|for|while|switch|catch)(\w+)\(.*\).*\{$"
)
_V1_LANGUAGES = ("python", "typescript", "javascript")
_MOST_SEARCHED_NAMES = 10


class Line(NamedTuple):
    path: str
    number: int
    text: str
    defines: str  # the function whose definition it starts, or empty


def _definition_pattern(sample: Sample) -> str:
    language = sample.entry.language
    return _V1_DEFINITION if language in _V1_LANGUAGES else LANGUAGES[language].definition


def _defined_name(pattern: str, line: str) -> str:
    found = re.search(pattern, line)
    return found[found.lastindex or 0] if found else ""


def _defined_names(sample: Sample, texts: Iterable[str]) -> list[str]:
    pattern = _definition_pattern(sample)
    names = (_defined_name(pattern, line) for text in texts for line in text.split("\n"))
    return list(dict.fromkeys(name for name in names if name))


def everything(sample: Sample, setup: Setup) -> str:
    return format_answer(_defined_names(sample, [sample.files.get(sample.anchor.path, ""), *sample.files.values()]))


def leftovers(sample: Sample, setup: Setup) -> str:
    all_unused, private_or_imported = unused(sample.files.values(), _defined_names(sample, sample.files.values()))
    return format_answer(private_or_imported or all_unused)


class Explorer(ToolCaller):
    def __init__(self, sample: Sample, setup: Setup) -> None:
        super().__init__(setup)
        self._sample = sample

    def nearby_files(self) -> Steps[list[str]]:
        """Return the anchor's file, and the source files of its folder and of the one above."""
        path = self._sample.anchor.path
        folders = list(dict.fromkeys([posixpath.dirname(path), posixpath.dirname(posixpath.dirname(path))]))
        listings = yield from self.call("list_directory", [{"path": folder or "."} for folder in folders], 1)
        paths = [path]
        for folder, listing in zip(folders, listings, strict=False):
            paths += [posixpath.join(folder, name) for name in listing.split("\n") if language_of(name)]
        return list(dict.fromkeys(paths))

    def search(self, paths: Sequence[str], names: Sequence[str], turns: int) -> Steps[list[Line]]:
        """Return the lines that define any function or call one of `names`."""
        pattern = definition = _definition_pattern(self._sample)
        if names:
            pattern += rf"|\b(?:{'|'.join(map(re.escape, names[:_MOST_SEARCHED_NAMES]))})\("
        results = yield from self.call("search_in_file", [{"path": path, "pattern": pattern} for path in paths], turns)
        return [
            Line(path, int(number), text, _defined_name(definition, text))
            for path, result in zip(paths, results, strict=False)
            for number, text in re.findall(r"^(\d+): (.*)", result, re.MULTILINE)
        ]
