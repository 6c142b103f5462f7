"""One sample's texts in the form that `sample.js` shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

from lm_eval_longcode.core.record import ProbeRecord, Record
from lm_eval_longcode.report.outcomes import Draw
from lm_eval_longcode.report.page.explain import Explanation
from lm_eval_longcode.report.page.items import Code, ListedItem
from lm_eval_longcode.report.page.texts import LinePool, PackedText, shortened
from lm_eval_longcode.report.transcripts import LoggedTurn, opening
from lm_eval_longcode.suites import KINDS

_WITHHELD = "[Left out, since it may hold code of a dataset that is not a built-in one. See --include-code.]"


class TextLimits(NamedTuple):
    """About how many characters of each text are kept. None keeps all."""

    text: int | None = None  # of the question, the gold, and a reply that lost points, with its diff and its items
    minor: int | None = None  # of a perfect reply, of reasoning, and of a sample that has only perfect replies
    tool_result: int | None = None  # of each call and result of an episode that lost points


class ShownReply(NamedTuple):
    draw: Draw
    explanation: Explanation

    @property
    def is_perfect(self) -> bool:
        return self.draw.values.get("score") == 1 and not self.draw.record.probes


class ShownSample(NamedTuple):
    record: Record
    replies: list[ShownReply]
    anchor: Sequence[Code]  # the function that the question is about
    command: str
    is_withheld: bool  # whether the texts that may hold its code are left out

    @property
    def code(self) -> list[Code]:
        """The functions that a reader can open."""
        items = (item for reply in self.replies for group in reply.explanation.items.values() for item in group)
        return [] if self.is_withheld else [*self.anchor, *(part for item in items for part in item.code)]


class _PackedTurn(TypedDict):
    reply: PackedText
    calls: list[PackedText]
    results: list[PackedText | None]
    note: PackedText


class _PackedReply(TypedDict, total=False):
    summary: str
    remarks: list[str]
    items: dict[str, PackedText]  # a line holds an item's label, note, name and positions of its code, between tabs
    counts: dict[str, int]
    diff: PackedText
    reasoning: PackedText
    reply: PackedText
    isShortened: bool
    question: PackedText  # only where a changed prompt makes it differ from the sample's
    bits: list[tuple[float, float, bool]]  # for each probe: its bits, its twin's, and whether it is the greedy text
    # Only an episode has these.
    opening: PackedText
    opened: PackedText
    turns: list[_PackedTurn]


class _PackedProbe(TypedDict):
    name: str
    distance: int
    lead: PackedText
    target: PackedText
    definition: PackedText


class PackedSample(TypedDict):
    command: str
    anchor: list[int]  # positions in the chunk's code
    anchorName: str
    probes: list[_PackedProbe]
    question: PackedText
    gold: PackedText
    neutral: PackedText
    goldFiles: PackedText
    isShortened: bool
    replies: list[_PackedReply]


class SamplePacker:
    def __init__(self, pool: LinePool, limits: TextLimits, sample: ShownSample, code: Mapping[Code, int]) -> None:
        self._pool, self._limits, self._sample = pool, limits, sample
        self._form = KINDS[sample.record.kind].answer
        self._code = code  # the functions of its chunk, each with its position
        self._has_shortened = False  # any text of the part that is being packed

    def pack(self) -> PackedSample:
        sample, record, limits = self._sample, self._sample.record, self._limits
        replies = [self._reply(reply) for reply in sample.replies]
        self._has_shortened = False
        limit = limits.minor if all(reply.is_perfect for reply in sample.replies) else limits.text
        gold, neutral = "\n".join(record.gold), "\n".join(record.neutral)
        if self._form == "functions":
            gold, neutral = "\n\n".join(record.gold), "\n".join(map(_signature, record.neutral))
        probes = next((reply.draw.record.probes for reply in sample.replies if reply.draw.record.probes), [])
        return {
            "command": sample.command,
            "anchor": self._positions(sample.anchor),
            "anchorName": sample.anchor[0].title if sample.anchor else "",
            "probes": [self._probe(probe) for probe in probes],
            "question": self._source(record.question, limit),
            "gold": self._answer(gold, limit),
            "neutral": self._answer(neutral, limits.minor),
            "goldFiles": self._text("\n".join(record.gold_files), limit),
            "isShortened": self._has_shortened,
            "replies": replies,
        }

    def _reply(self, reply: ShownReply) -> _PackedReply:
        record, explanation, limits = reply.draw.record, reply.explanation, self._limits
        limit = limits.minor if reply.is_perfect else limits.text
        self._has_shortened = False
        data: _PackedReply = {
            "summary": explanation.summary,
            "remarks": explanation.remarks,
            "items": {
                group: self._first_items(items, limits.minor if group == "matched" else limit)
                for group, items in explanation.items.items()
            },
            "counts": {group: len(items) for group, items in explanation.items.items()},
            "diff": self._source(explanation.diff, limit),
            "reasoning": self._source(record.reasoning, limits.minor),
            "reply": self._answer(record.reply, limit),
        }
        if record.probes:
            data["bits"] = [(round(p["bits"], 3), round(p["twin_bits"], 3), p["is_greedy"]) for p in record.probes]
        if record.question and record.question != self._sample.record.question:
            data["question"] = self._source(record.question, limit)
        if record.transcript:
            turn_limit = limits.minor if reply.is_perfect else limits.tool_result
            data["opening"] = self._source(opening(record), limit)
            data["opened"] = self._text("\n".join(record.files_opened), limit)
            data["turns"] = [self._turn(turn, turn_limit) for turn in explanation.turns]
        data["isShortened"] = self._has_shortened
        return data

    def _turn(self, turn: LoggedTurn, limit: int | None) -> _PackedTurn:
        return {
            "reply": self._text(turn.reply, limit),
            "calls": [self._text(call, limit) for call, _ in turn.exchanges],
            "results": [None if result is None else self._source(result, limit) for _, result in turn.exchanges],
            "note": self._source(turn.note, limit),
        }

    def _probe(self, probe: ProbeRecord) -> _PackedProbe:
        return {
            "name": probe["name"],
            "distance": probe["distance"],
            "lead": self._source(probe["lead"], self._limits.text),
            "target": [] if self._sample.is_withheld else self._text(probe["target"], None),
            "definition": self._source(probe["definition"], self._limits.text),
        }

    def _text(self, text: str, limit: int | None) -> PackedText:
        kept = shortened(text, limit)
        if kept != text:
            self._has_shortened = True
        return self._pool.pack(kept)

    def _source(self, text: str, limit: int | None) -> PackedText:
        """Pack a text that may hold the dataset's code."""
        return self._pool.pack(_WITHHELD) if text and self._sample.is_withheld else self._text(text, limit)

    def _answer(self, text: str, limit: int | None) -> PackedText:
        """Pack a gold or a reply, which is a copy of the dataset's text unless the task asks for names."""
        return self._text(text, limit) if self._form == "names" else self._source(text, limit)

    def _positions(self, code: Sequence[Code]) -> list[int]:
        return [self._code[part] for part in code if part in self._code]

    def _first_items(self, items: Sequence[ListedItem], limit: int | None) -> PackedText:
        """Pack the first items, up to the one that passes `limit` characters."""
        if self._sample.is_withheld and self._form == "lines":
            return []
        lines, used = [], 0
        for item in items:
            if limit is not None and used > limit:
                self._has_shortened = True
                break
            label = item.name if item.name and self._sample.is_withheld else item.label  # It may be a signature.
            positions = ",".join(map(str, self._positions(item.code)))
            lines.append("\t".join([label, item.note, item.name, positions]).rstrip("\t"))
            used += len(label) + len(item.note)
        return self._pool.pack("\n".join(lines))


def _signature(source: str) -> str:
    lines = (line.strip() for line in source.split("\n"))
    return next((line for line in lines if line and not line.startswith("@")), "")
