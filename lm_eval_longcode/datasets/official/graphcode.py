"""The published GraphCode-Bench records, over checkouts of the repositories that they name."""

from __future__ import annotations

import datetime
import functools
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lm_eval_longcode.core.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.datasets.git import git, mirror, read_commit
from lm_eval_longcode.datasets.official.jsonl import read_records
from lm_eval_longcode.datasets.stores import Store
from lm_eval_longcode.datasets.trees import decode, read_folder
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.suites import kinds_of
from lm_eval_longcode.suites import version1 as v1
from lm_eval_longcode.suites.graphcode.official import make_entry, make_sample
from lm_eval_longcode.suites.graphcode.suite import GRAPHCODE

HUB_ID = "VittorioRossi/GraphCode-Bench-500-v0"
RECORDS = "bench500_balanced.jsonl"
_FIELDS = ("sample_id", "repo", "question_type", "hop_depth", "gold", "metadata")


class OfficialGraphCode:
    rules = v1.RULES

    def __init__(self, store: Store, repos_dir: str | None) -> None:
        tables = [name for name in store.sizes if name.endswith(".jsonl")]
        tables = [name for name in tables if name.rpartition("/")[2] == RECORDS] or tables
        if len(tables) != 1:
            raise LongcodeError(f"{store.name} has no {RECORDS}. Give a copy of {HUB_ID} as official_dataset.")
        self._repos_dir = Path(repos_dir).expanduser() if repos_dir else None
        if self._repos_dir and not self._repos_dir.is_dir():
            raise LongcodeError(f"repos_dir {repos_dir} is no folder. Give one that holds checkouts as owner/name.")
        path = store.path(tables[0])
        self.info = DatasetInfo(store.name, hashlib.sha256(path.read_bytes()).hexdigest()[:16], self.rules.name)
        self._records: dict[str, tuple[Entry, dict[str, Any]]] = {}
        for place, record in read_records(path, tables[0], _FIELDS):
            try:
                entry = make_entry(record)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise LongcodeError(
                    f"{place} is not a GraphCode record ({error!r}). Give a copy of {HUB_ID}."
                ) from None
            if entry.id in self._records:
                raise LongcodeError(f"{place} repeats the sample_id {entry.id}. Remove one of the two.")
            self._records[entry.id] = (entry, record)
        self._clone = functools.cache(_clone)
        self._tree = functools.lru_cache(maxsize=4)(self._read_tree)

    def kinds(self) -> list[str]:
        return [kind.name for kind in kinds_of(GRAPHCODE) if self.entries(kind.name)]

    def entries(self, kind: str) -> list[Entry]:
        """Return a task's samples with the repositories taking turns, so that `--limit` takes a balanced part."""
        seen: Counter[str] = Counter()
        turns = {}
        for entry, _ in self._records.values():
            if entry.kind == kind:
                turns[entry] = seen[entry.repo]
                seen[entry.repo] += 1
        return sorted(turns, key=lambda entry: turns[entry])

    def fetch(self, entries: Sequence[Entry]) -> dict[Entry, str]:
        """Return the samples that cannot be had. Only loading a record shows whether it matches the checkout."""
        missing = {}
        for entry in sorted(entries, key=lambda entry: entry.repo):
            try:
                self.load(entry)
            except SampleError as error:
                missing[entry] = str(error)
        return missing

    def load(self, entry: Entry) -> Sample:
        record = self._records[entry.id][1]
        commit = self._commit(entry.repo, record["metadata"].get("created_at"))
        return make_sample(entry, record, self._tree(entry.repo, commit))

    def _commit(self, repo: str, created_at: object) -> str | None:
        if self._repos_dir:
            return None
        clone = self._clone(repo)
        if isinstance(clone, str):
            raise SampleError(f"Cannot clone {repo}; `repos_dir` takes your own checkouts. {clone}")
        try:
            moment = datetime.datetime.fromisoformat(str(created_at).replace("Z", "+00:00"))
        except ValueError:
            raise SampleError(
                f"created_at {created_at!r} is no date, so no commit can be chosen. Use repos_dir."
            ) from None
        before = moment.replace(microsecond=0, tzinfo=moment.tzinfo or datetime.timezone.utc).isoformat()
        commit = git(clone, "rev-list", "-1", "--first-parent", f"--before={before}", "HEAD").decode().strip()
        if not commit:
            raise SampleError(f"{repo} has no commit before {before}. Use repos_dir.")
        return commit

    def _read_tree(self, repo: str, commit: str | None) -> dict[str, str]:
        if self._repos_dir is None:
            files = read_commit(Path(self._clone(repo)), str(commit), self.rules.files)[0]
        elif (self._repos_dir / repo).is_dir():
            files = read_folder(self._repos_dir / repo, self.rules.files)[0]
        else:
            raise SampleError(f"repos_dir has no folder {repo}. Put a checkout there.")
        return {path: decode(path, files[path]) for path in sorted(files)}

    def licence_texts(self) -> dict[str, str]:
        return {}


def _clone(repo: str) -> Path | str:
    """Return the clone, or why there is none. One repository that is gone must not stop the others."""
    try:
        return mirror(f"https://github.com/{repo}.git")
    except LongcodeError as error:
        return " ".join(str(error).split())
