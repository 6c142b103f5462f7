"""GraphCode's rows in a recipe and in an export, and how they become samples. docs/formats.md describes them."""

import functools
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypedDict

from lm_eval_longcode.agent.wording import AGENT_RULES
from lm_eval_longcode.core.hashing import tree_hash
from lm_eval_longcode.core.layout import dedent
from lm_eval_longcode.core.sample import Anchor, Entry, Hop, Sample
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.graphcode.suite import question
from lm_eval_longcode.suites.stored import (
    AnchorRow,
    FileText,
    MismatchError,
    OpenFiles,
    PromptRow,
    SampleId,
    SharedTables,
    sample_hash,
)


class TreeRow(TypedDict):
    files: list[str]
    hash: str


class HopsRow(TypedDict):
    hop_1: list[str]
    hop_1_files: list[str]
    hop_2: list[str]
    hop_2_files: list[str]


class GraphCodeRow(TypedDict, total=False):
    anchor: AnchorRow
    gold: HopsRow
    neutral: list[str]
    date: str | None
    hash: str


class GraphCodeRenderer:
    def __init__(self, rows: Mapping[str, Any], open_files: OpenFiles) -> None:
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
        context=AGENT_RULES.manual(),
        question=question(KINDS[entry.kind], entry, anchor),
        anchor=anchor,
        gold=gold,
        neutral=tuple(row["neutral"]),
        reference=KINDS[entry.kind].format_reply(gold),
        files=files,
        hops=hops,
        source_date=row["date"],
    )


class _Metadata(TypedDict):
    anchor: str
    anchor_qualname: str
    anchor_file: str
    anchor_source: str
    created_at: str | None  # the date of the source, so that builds repeat
    file_content: str
    result_size: int


class GraphCodeColumns(PromptRow, kw_only=True):
    """The published benchmark's record, and the common columns."""

    shared = FileText

    sample_id: SampleId
    question_type: Annotated[str, "`upstream` asks for callers, and `downstream` for callees"]
    hop_depth: Annotated[int, "how many calls away they may be"]
    gold: Annotated[HopsRow, "the right names and their files, hop by hop"]
    metadata: Annotated[_Metadata, "the function that the question is about, its file, and the source's date"]

    @classmethod
    def derived_columns(cls, sample: Sample) -> dict[str, Any]:
        kind, anchor, (first, second) = KINDS[sample.entry.kind], sample.anchor, sample.hops
        return super().derived_columns(sample) | {
            "sample_id": sample.entry.id,
            "question_type": kind.direction,
            "hop_depth": kind.hops,
            "gold": {
                "hop_1": first.names,
                "hop_1_files": first.files,
                "hop_2": second.names,
                "hop_2_files": second.files,
            },
            "metadata": _Metadata(
                anchor=anchor.name,
                anchor_qualname=anchor.qualname,
                anchor_file=anchor.path,
                anchor_source=anchor.text,
                created_at=sample.source_date,
                file_content=sample.files[anchor.path],
                result_size=len(sample.gold),
            ),
        }

    @classmethod
    def shared_rows(cls, sample: Sample) -> Iterable[FileText]:
        return (FileText(sample.entry.repo, path, text, sample.entry.context_id) for path, text in sample.files.items())

    def sample(self, entry: Entry, tables: SharedTables) -> Sample:
        about, hops, files = self.metadata, read_hops(self.gold), tables.tree(entry.context_id)
        anchor = Anchor(about["anchor_source"], about["anchor"], about["anchor_qualname"], about["anchor_file"])
        gold = tuple(name for hop in hops for name in hop.names)
        return self.sample_with(entry, anchor, gold, files=files, hops=hops, source_date=about["created_at"])
