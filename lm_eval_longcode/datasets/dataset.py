"""What every stored dataset offers, and the JSON file that names a recipe or an export."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from lm_eval_longcode.core.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites.releases import PROMPT_VERSIONS


class Dataset(Hashable, Protocol):
    info: DatasetInfo

    def kinds(self) -> Sequence[str]:
        """Return the task kinds that have at least one sample."""

    def entries(self, kind: str) -> Iterable[Entry]:
        """Return a task's samples in their published order."""

    def fetch(self, entries: Sequence[Entry]) -> Mapping[Entry, str]:
        """Download what `load` will need for these entries. Return those that it will fail for, each with why."""

    def load(self, entry: Entry) -> Sample:
        """Return the sample with its text, or raise `SampleError` if this one sample cannot be had."""

    def licence_texts(self) -> Mapping[str, str]:
        """Return the sources' licence files, by `<source name>/<file name>`."""


class Format(NamedTuple):
    name: str
    version: int  # the newest, which is the one that is written
    manifest: str  # the file's name


RECIPE = Format("longcode-recipe", 1, "recipe.json")
EXPORT = Format("longcode-export", 2, "longcode.json")


class Manifest(msgspec.Struct):
    info: DatasetInfo
    rows: dict[str, int] = {}  # of an export: each config's number of rows
    quick: frozenset[str] | None = None  # of an export of some tasks: the ids in the whole dataset's quick subset


def write_manifest(path: Path, form: Format, info: DatasetInfo, **of_export: object) -> None:
    manifest = {"format": form.name, "format_version": form.version, **asdict(info), **of_export}
    path.write_bytes((json.dumps(manifest, indent=1) + "\n").encode())


def read_manifest(path: Path, form: Format) -> Manifest:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != form.name:
            raise ValueError(stored["format"])
        if stored["format_version"] > form.version:
            raise LongcodeError(
                f"{path} has format version {stored['format_version']}, and this version of lm-eval-longcode "
                f"reads up to {form.version}. Upgrade it."
            )
        PROMPT_VERSIONS[stored["prompt_version"]]  # refuses one of a later release
        return msgspec.convert({**stored, "info": stored}, Manifest)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise LongcodeError(
            f"{path} is damaged, or is no {form.name} file. Copy or build the dataset again."
        ) from error
