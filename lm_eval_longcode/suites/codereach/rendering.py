"""CodeReach's rows in a recipe and in an export, and how they become samples. docs/formats.md describes them."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, TypedDict

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.core.sample import Anchor, Entry, Probe, Sample
from lm_eval_longcode.suites.codeladder.rendering import LadderProjectRow, render_excerpt, render_pieces
from lm_eval_longcode.suites.codereach.suite import PROBES, SPELLINGS, plain_file
from lm_eval_longcode.suites.stored import (
    ContextText,
    Depth,
    ExportRow,
    Length,
    MismatchError,
    OpenFiles,
    PromptTokens,
    QuestionId,
    SampleId,
    SharedTables,
)

Stretch = list[int]  # a file's index in its project, a piece's index in that file, and a range of that piece's bytes


class MemberRow(TypedDict):
    """One function of a group."""

    real_name: Stretch  # in its definition
    name: str
    twin_name: str
    probe: Stretch  # the real code in its probe


class GroupRow(TypedDict):
    kind: str
    project: int
    excerpts: list[list[int]]  # for each: its file's index, and then the start and end of each run of pieces
    members: list[MemberRow]  # in the order of their probes


class ReachContextRow(TypedDict):
    # Each is a group's `question_id`, or an excerpt of filler: its project's index, and then as in a group.
    parts: list[str | list[int]]
    hash: str  # of the context, its twin and its probes


class ReachRows(TypedDict):
    projects: list[LadderProjectRow]
    groups: dict[str, GroupRow]  # by `question_id`
    contexts: dict[str, ReachContextRow]


class ReachSampleRow(TypedDict):
    """What a sample's row holds beside the fields of its `Entry`."""

    distances: list[int]  # one for each member of its group


class GroupTexts(NamedTuple):
    definitions: str
    twin: str
    question: str
    probes: list[Probe]  # their places are in `question`, and they have no distance yet


@dataclass(frozen=True)
class ContextTexts:
    context: str
    twin: str
    question: str
    probes: Mapping[str, Sequence[Probe]]  # by `question_id`

    @property
    def hash(self) -> str:
        return text_hash(self.context + self.twin + self.question)


def join_parts(parts: Iterable[str], groups: Mapping[str, GroupTexts]) -> ContextTexts:
    """Each part is a key of `groups`, or a file of filler. The last group's probes come first, so nearest to it."""
    parts = list(parts)
    question, probes = "", {}
    for key in (part for part in reversed(parts) if part in groups):
        shift = len(question)
        probes[key] = [replace(probe, start=shift + probe.start, end=shift + probe.end) for probe in groups[key].probes]
        question += groups[key].question
    context = SEPARATOR.join(groups[part].definitions if part in groups else part for part in parts)
    twin = SEPARATOR.join(groups[part].twin if part in groups else part for part in parts)
    return ContextTexts(context, twin, question, probes)


def render_file(project: LadderProjectRow, excerpt: Sequence[int], pieces: Sequence[str]) -> str:
    file_number, *runs = excerpt
    path = f"{project['folder']}/{project['files'][file_number]['path']}"
    return plain_file(path, render_excerpt(runs, pieces), project["language"])


def render_group(row: GroupRow, project: LadderProjectRow, pieces_of: Callable[[int], Sequence[str]]) -> GroupTexts:
    true_pieces = {excerpt[0]: list(pieces_of(excerpt[0])) for excerpt in row["excerpts"]}
    twin_pieces = {file: list(pieces) for file, pieces in true_pieces.items()}
    spelling = SPELLINGS[project["language"]]
    path = f"{project['folder']}/{spelling.probe_files[row['kind']]}"
    question = SEPARATOR + plain_file(path, "", project["language"])
    probes: list[Probe] = []
    for member in row["members"]:
        name, (file, piece, _, _) = member["name"], member["real_name"]
        before, _, after = _cut(member["real_name"], pieces_of)
        true_pieces[file][piece] = before + name + after
        twin_pieces[file][piece] = before + member["twin_name"] + after
        lead, target, end = PROBES[row["kind"]](name, _cut(member["probe"], pieces_of)[1], spelling)
        question += (SEPARATOR if probes else "") + lead
        definition = true_pieces[file][piece].strip("\n")
        probes.append(Probe(name, len(question), len(question) + len(target), lead, definition, distance=0))
        question += target + end
    definitions, twin = (
        SEPARATOR.join(render_file(project, excerpt, pieces[excerpt[0]]) for excerpt in row["excerpts"])
        for pieces in (true_pieces, twin_pieces)
    )
    return GroupTexts(definitions, twin, question, probes)


def _cut(stretch: Stretch, pieces_of: Callable[[int], Sequence[str]]) -> tuple[str, str, str]:
    """Return a piece's text before a stretch, in it and after it."""
    file, piece, start, end = stretch
    data = pieces_of(file)[piece].encode()
    return data[:start].decode(), data[start:end].decode(), data[end:].decode()


def probed_sample(entry: Entry, context: str, twin: str, question: str, probes: Sequence[Probe]) -> Sample:
    targets = tuple(question[probe.start : probe.end] for probe in probes)
    return Sample(
        entry,
        preamble="",
        context=context,
        question=question,
        anchor=Anchor(),
        gold=targets,
        neutral=(),
        reference="\n".join(targets),
        twin=twin,
        probes=tuple(probes),
    )


class ReachRenderer:
    def __init__(self, rows: Mapping[str, ReachRows], open_files: OpenFiles) -> None:
        self._rows, self._open_files = rows["reach"], open_files
        self._texts = functools.lru_cache(maxsize=4)(self._render_context)
        self._group = functools.cache(self._render_group)
        self._pieces = functools.cache(self._render_pieces)
        self._sources = functools.cache(self._find_sources)

    def sources_of(self, entry: Entry) -> Iterable[str]:
        return self._sources(entry.context_id)

    def render(self, entry: Entry, row: ReachSampleRow) -> Sample:
        texts = self._texts(entry.context_id)
        measured = zip(texts.probes[str(entry.question_id)], row["distances"], strict=True)
        probes = [replace(probe, distance=distance) for probe, distance in measured]
        return probed_sample(entry, texts.context, texts.twin, texts.question, probes)

    def _find_sources(self, context_id: str) -> list[str]:
        parts, groups = self._rows["contexts"][context_id]["parts"], self._rows["groups"]
        numbers = {groups[part]["project"] if isinstance(part, str) else part[0] for part in parts}
        return [self._rows["projects"][number]["source"] for number in sorted(numbers)]

    def _render_pieces(self, project_number: int, file_number: int) -> list[str]:
        project = self._rows["projects"][project_number]
        file = project["files"][file_number]
        try:
            return render_pieces(file, self._open_files(project["source"])[file["path"]], {})
        except (KeyError, UnicodeError):
            raise MismatchError(file["path"], project["source"]) from None

    def _render_group(self, question_id: str) -> GroupTexts:
        row = self._rows["groups"][question_id]
        project = self._rows["projects"][row["project"]]
        try:
            return render_group(row, project, functools.partial(self._pieces, row["project"]))
        except UnicodeError:
            raise MismatchError(f"group {question_id}", project["source"]) from None

    def _render_filler(self, part: Sequence[int]) -> str:
        return render_file(self._rows["projects"][part[0]], part[1:], self._pieces(part[0], part[1]))

    def _render_context(self, context_id: str) -> ContextTexts:
        row = self._rows["contexts"][context_id]
        groups = {part: self._group(part) for part in row["parts"] if isinstance(part, str)}
        texts = join_parts((p if isinstance(p, str) else self._render_filler(p) for p in row["parts"]), groups)
        if texts.hash != row["hash"]:
            raise MismatchError(f"context {context_id}, which shows {', '.join(self._sources(context_id))}")
        return texts


class ReachColumns(ExportRow, kw_only=True):
    shared = ContextText

    id: SampleId
    question_id: QuestionId
    length: Length
    prompt_tokens: PromptTokens
    depth: Depth
    twin_id: Annotated[str, "the `context_id` under which the context's twin stands"]
    question: Annotated[str, "what follows the context's `text`, and its twin's; it holds the probes"]
    probes: Annotated[tuple[Probe, ...], "each has its target at `question[start:end]`, and its `distance` in tokens"]

    @classmethod
    def derived_columns(cls, sample: Sample) -> dict[str, Any]:
        return {"twin_id": _twin_id(sample.entry)}

    @classmethod
    def shared_rows(cls, sample: Sample) -> Iterable[ContextText]:
        return [ContextText(sample.entry.context_id, sample.context), ContextText(_twin_id(sample.entry), sample.twin)]

    def sample(self, entry: Entry, tables: SharedTables) -> Sample:
        context, twin = tables.context(entry.context_id), tables.context(self.twin_id)
        return probed_sample(entry, context, twin, self.question, self.probes)


def _twin_id(entry: Entry) -> str:
    return f"{entry.context_id}/twin"
