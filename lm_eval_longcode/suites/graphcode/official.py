"""The published GraphCode-Bench records, over checkouts of the repositories that they name."""

import datetime
import functools
import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval_longcode.agent.wording import AGENT_RULES, TURN_BUDGET
from lm_eval_longcode.core.sample import Anchor, DatasetInfo, Entry, Hop, Sample
from lm_eval_longcode.datasets.stores import Store, read_records
from lm_eval_longcode.datasets.trees import decode, git, mirror, read_commit, read_folder
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.scoring.name_grammar import bare_name
from lm_eval_longcode.suites import KINDS, kinds_of
from lm_eval_longcode.suites.graphcode.suite import GRAPHCODE, question
from lm_eval_longcode.suites.releases import FILES

HUB_ID = "VittorioRossi/GraphCode-Bench-500-v0"
RECORDS = "bench500_balanced.jsonl"
_PROMPT_VERSION = "1"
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
        self.info = DatasetInfo(store.name, hashlib.sha256(path.read_bytes()).hexdigest()[:16], _PROMPT_VERSION)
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
            files = read_commit(Path(self._clone(repo)), str(commit), FILES)[0]
        elif (self._repos_dir / repo).is_dir():
            files = read_folder(self._repos_dir / repo, FILES)[0]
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


def open_dataset(store: Store, repos_dir: str | None) -> OfficialGraphCode:
    return OfficialGraphCode(store, repos_dir)


# The official records have no neutral names, and their filters are not published.
_RULES = (
    "Count only functions and methods that are defined in the repository: no builtins or libraries. "
    "Give bare names, without class or file."
)
_REPO_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def make_entry(record: Mapping[str, Any]) -> Entry:
    kind = f"{record['question_type']}_{record['hop_depth']}hop"
    repo = record["repo"]
    metadata = record["metadata"]
    if kind not in KINDS or not _REPO_NAME.fullmatch(repo):
        raise ValueError(f"{kind} of {repo}")
    if not all(metadata[key].strip() for key in ("anchor", "anchor_file", "anchor_source")):
        raise ValueError("an empty anchor")
    _hops(record)  # raises if the gold has another shape
    path = metadata["anchor_file"]
    language = language_of(path.removesuffix("i") if path.endswith(".pyi") else path)
    if language is None:
        raise ValueError(f"{path} is in no language that we know")
    return Entry(str(record["sample_id"]), kind, repo, language.name, repo, TURN_BUDGET)


def make_sample(entry: Entry, record: Mapping[str, Any], files: Mapping[str, str]) -> Sample:
    metadata = record["metadata"]
    hops = _hops(record)
    gold = tuple(name for hop in hops for name in hop.names)
    if not gold:
        raise SampleError("The record's gold is empty.")
    name = bare_name(metadata["anchor"])
    anchor = Anchor(metadata["anchor_source"], name, metadata["anchor"], _anchor_path(files, entry.repo, metadata))
    return Sample(
        entry,
        preamble="",
        context=AGENT_RULES.manual(),
        question=question(KINDS[entry.kind], entry, anchor, _RULES),
        anchor=anchor,
        gold=gold,
        neutral=() if name in gold else (name,),
        reference=KINDS[entry.kind].format_reply(gold),
        files=files,
        hops=hops,
    )


def _hops(record: Mapping[str, Any]) -> tuple[Hop, Hop]:
    gold = record["gold"]
    is_direct = int(record["hop_depth"]) == 1
    first = gold["calls"] if is_direct and gold.get("calls") else gold["hop_1"]
    second = [] if is_direct else gold["hop_2"] or []

    def names(items: Any) -> list[str]:
        if not isinstance(items, list):
            raise TypeError("gold is not a list")
        texts = (item["name"] if isinstance(item, dict) else item for item in items)
        return list(dict.fromkeys(bare_name(text) or text for text in texts))

    return Hop(tuple(names(first))), Hop(tuple(name for name in names(second) if name not in names(first)))


def _anchor_path(files: Mapping[str, str], repo: str, metadata: Mapping[str, Any]) -> str:
    """Return the anchor's file. The record's path may have more or fewer leading folders than the checkout's."""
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
