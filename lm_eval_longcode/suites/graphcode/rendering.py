"""Makes a recipe's GraphCode rows into samples again."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping

from lm_eval_longcode.agent import wording as agent
from lm_eval_longcode.core.hashing import tree_hash
from lm_eval_longcode.core.sample import Anchor, Entry, Hop, Sample
from lm_eval_longcode.core.splice import dedent
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.graphcode import wording as graphcode_wording
from lm_eval_longcode.suites.rows import GraphCodeRow, HopsRow, Rows, sample_hash
from lm_eval_longcode.suites.rules import MismatchError, OpenFiles


class GraphCodeRenderer:
    def __init__(self, rows: Rows, open_files: OpenFiles) -> None:
        self._rows, self._open_files = rows, open_files
        self._tree = functools.cache(self._read_tree)

    def sources_of(self, entry: Entry) -> Iterable[str]:
        return [entry.repo]

    def render(self, entry: Entry, row: GraphCodeRow) -> Sample:
        sample = render_sample(entry, row, self._tree(entry.repo, entry.context_id))
        if sample_hash(sample) != row["hash"]:
            raise MismatchError(f"sample {entry.id}")
        return sample

    def _read_tree(self, repo: str, context_id: str) -> dict[str, str]:
        row, files = self._rows["trees"][context_id], self._open_files(repo)
        tree = {path: files.get(path, "") for path in row["files"]}
        if tree_hash(tree) != row["hash"]:
            raise MismatchError("the file tree")
        return tree


def read_hops(row: HopsRow) -> tuple[Hop, ...]:
    return Hop(tuple(row["hop_1"]), tuple(row["hop_1_files"])), Hop(tuple(row["hop_2"]), tuple(row["hop_2_files"]))


def render_sample(entry: Entry, row: GraphCodeRow, files: Mapping[str, str]) -> Sample:
    place, hops = row["anchor"], read_hops(row["gold"])
    start, end = place["span"]
    source = dedent(files[place["path"]].encode()[start:end].decode())
    anchor = Anchor(source, place["name"], place["qualname"], place["path"])
    gold = tuple(name for hop in hops for name in hop.names)
    return Sample(
        entry,
        preamble="",
        context=agent.manual(),
        question=graphcode_wording.question(entry, anchor),
        anchor=anchor,
        gold=gold,
        neutral=tuple(row["neutral"]),
        reference=KINDS[entry.kind].format_reply(gold),
        files=files,
        hops=hops,
        source_date=row["date"],
    )
