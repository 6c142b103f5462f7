"""Makes a sample of a published GraphCode-Bench record, in the wording of prompt version 1."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.agent import wording as agent
from lm_eval_longcode.core.sample import Anchor, Entry, Hop, Sample
from lm_eval_longcode.errors import SampleError
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.scoring.name_grammar import bare_name
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.graphcode import wording as graphcode_wording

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
    return Entry(str(record["sample_id"]), kind, repo, language.name, repo, agent.TURN_BUDGET)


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
        context=agent.manual(),
        question=graphcode_wording.question(entry, anchor, graphcode_wording.OFFICIAL_RULES),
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
