"""The published GraphCode-Bench records, over checkouts of the repositories that they name."""

from __future__ import annotations

import datetime
import functools
import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval_longcode.data.folders import read_folder
from lm_eval_longcode.data.git import git, mirror, read_commit
from lm_eval_longcode.data.official.jsonl import read_records
from lm_eval_longcode.data.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.data.stores import HUB_ID as REPO_NAME
from lm_eval_longcode.data.stores import Store
from lm_eval_longcode.data.trees import decode
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.prompts import PROMPT_VERSION
from lm_eval_longcode.prompts import graphcode as wording
from lm_eval_longcode.scoring.names import bare_name
from lm_eval_longcode.tasks import GRAPHCODE_KINDS, TURN_BUDGET

HUB_ID = "VittorioRossi/GraphCode-Bench-500-v0"
RECORDS = "bench500_balanced.jsonl"
_FIELDS = ("sample_id", "repo", "question_type", "hop_depth", "gold", "metadata")


class OfficialGraphCode:
    def __init__(self, store: Store, repos_dir: str | None) -> None:
        tables = [name for name in store.sizes if name.endswith(".jsonl")]
        tables = [name for name in tables if name.rpartition("/")[2] == RECORDS] or tables
        if len(tables) != 1:
            raise LongcodeError(f"{store.name} has no {RECORDS}. Give a copy of {HUB_ID} as official_dataset.")
        self._repos_dir = Path(repos_dir).expanduser() if repos_dir else None
        if self._repos_dir and not self._repos_dir.is_dir():
            raise LongcodeError(f"repos_dir {repos_dir} is no folder. Give one that holds checkouts as owner/name.")
        path = store.path(tables[0])
        self.info = DatasetInfo(store.name, hashlib.sha256(path.read_bytes()).hexdigest()[:16], PROMPT_VERSION)
        self._records: dict[str, tuple[Entry, dict[str, Any]]] = {}
        for place, record in read_records(path, tables[0], _FIELDS):
            try:
                entry = _entry(record)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise LongcodeError(
                    f"{place} is not a GraphCode record ({error!r}). Give a copy of {HUB_ID}."
                ) from None
            if self._records.setdefault(entry.id, (entry, record))[1] is not record:
                raise LongcodeError(f"{place} repeats the sample_id {entry.id}. Remove one of the two.")
        self._clone = functools.cache(_clone)
        self._tree = functools.lru_cache(maxsize=4)(self._read_tree)

    def kinds(self) -> list[str]:
        return [kind for kind in GRAPHCODE_KINDS if self.entries(kind)]

    def entries(self, kind: str) -> list[Entry]:
        """Repositories take turns, to balance a prefix."""
        ours = [entry for entry, _ in self._records.values() if entry.kind == kind]
        turn = {entry: sum(other.repo == entry.repo for other in ours[:n]) for n, entry in enumerate(ours)}
        return sorted(ours, key=turn.__getitem__)

    def fetch(self, entries: Sequence[Entry]) -> None:
        for entry in entries if self._repos_dir is None else ():
            self._clone(entry.repo)

    def load(self, entry: Entry) -> Sample:
        record = self._records[entry.id][1]
        metadata, hops = record["metadata"], _hops(record)
        gold = (*hops["hop_1"], *hops["hop_2"])
        if not gold:
            raise SampleError("The record's gold is empty.")
        files = self._tree(entry.repo, self._commit(entry.repo, metadata.get("created_at")))
        path = _anchor_path(files, entry.repo, metadata)
        name, source = metadata["anchor"], metadata["anchor_source"]
        question = wording.question(entry.kind, entry.repo, entry.language, name, path, source, wording.OFFICIAL_RULES)
        neutral = tuple({bare_name(name)} - set(gold))
        return Sample(
            entry, "", wording.manual(), question, source, gold, neutral, wording.reply(gold), files, {"gold": hops}
        )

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
            files = read_commit(Path(self._clone(repo)), str(commit))[0]
        elif (self._repos_dir / repo).is_dir():
            files = read_folder(self._repos_dir / repo)[0]
        else:
            raise SampleError(f"repos_dir has no folder {repo}. Put a checkout there.")
        return {path: decode(path, files[path]) for path in sorted(files)}

    def licence_texts(self) -> dict[str, str]:
        return {}


def _clone(repo: str) -> Path | str:
    """The clone, or why there is none. One repository that is gone must not stop the others."""
    try:
        return mirror(f"https://github.com/{repo}.git")
    except LongcodeError as error:
        return " ".join(str(error).split())


def _entry(record: Mapping[str, Any]) -> Entry:
    kind, repo, metadata = f"{record['question_type']}_{record['hop_depth']}hop", record["repo"], record["metadata"]
    if kind not in GRAPHCODE_KINDS or not REPO_NAME.fullmatch(repo):
        raise ValueError(f"{kind} of {repo}")
    if not all(metadata[key].strip() for key in ("anchor", "anchor_file", "anchor_source")):
        raise ValueError("an empty anchor")
    _hops(record)
    suffix = metadata["anchor_file"].rpartition(".")[2]
    language = "python" if "py" in suffix else "typescript" if "ts" in suffix else "javascript"
    return Entry(str(record["sample_id"]), kind, repo, language, repo, TURN_BUDGET)


def _hops(record: Mapping[str, Any]) -> dict[str, list[str]]:
    gold, is_direct = record["gold"], int(record["hop_depth"]) == 1
    first = gold["calls"] if is_direct and gold.get("calls") else gold["hop_1"]
    second = [] if is_direct else gold["hop_2"] or []

    def names(items: Any) -> list[str]:
        if not isinstance(items, list):
            raise TypeError("gold is not a list")
        texts = (item["name"] if isinstance(item, dict) else item for item in items)
        return list(dict.fromkeys(bare_name(text) or text for text in texts))

    return {"hop_1": names(first), "hop_2": [name for name in names(second) if name not in names(first)]}


def _anchor_path(files: Mapping[str, str], repo: str, metadata: Mapping[str, Any]) -> str:
    """The record's path may have more or fewer leading folders than the checkout's."""
    given = "/" + metadata["anchor_file"].replace("\\", "/").lstrip("/")
    source = re.sub(r"\s+", "", metadata["anchor_source"]).removesuffix("...")
    paths = sorted(
        (path for path in files if given.endswith(f"/{path}") or f"/{path}".endswith(given)), key=len, reverse=True
    )
    for path in sorted(paths, key=lambda path: f"/{path}" != given):
        if source in re.sub(r"\s+", "", files[path]):
            return path
    found = f"The source of {metadata['anchor']} is not in {paths[0]}" if paths else f"There is no {given[1:]}"
    raise SampleError(f"{found} in this checkout of {repo}. Give the record's own commit through repos_dir.")
