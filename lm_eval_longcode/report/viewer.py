"""What the page's viewer shows of each sample: a light index, and the texts in chunks that a click unpacks.

Nothing here reads a record's `detail`: an error's text may quote a prompt, or a key.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile, zip_longest
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.report.code import SectionCode, namesakes
from lm_eval_longcode.report.failures import CAUSES
from lm_eval_longcode.report.frame import Draw
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.results.diagnosis import symptoms_of
from lm_eval_longcode.results.settings import RunSettings
from lm_eval_longcode.scoring.grades import Mark
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.kind import PERCENT
from lm_eval_longcode.suites.tasks import task_name

_REPLIES_A_CHUNK = 600  # so that a click unpacks a few megabytes at most
_MOST_LOOKED_UP = 8  # wrong names of a reply; for the others, the page gives the command
_DIFF_CONTEXT = 2  # lines
_QUALIFIED_NAME = re.compile(r"`([^`\n]+::[^`\n]+)`")
_CALL = re.compile(r"<tool_call>\s*(.*?)\s*</tool_call>", re.DOTALL)
_RESULTS = re.compile(r"<tool_result>\n(.*)\n</tool_result>", re.DOTALL)
_BETWEEN_RESULTS = "\n</tool_result>\n\n<tool_result>\n"
_WITHHELD = "[Left out, since it may hold code of a dataset that is not a built-in one. See --include-code.]"
_NOT_SCORED = {
    "too_long": "Not scored: the sample did not fit the model's window.",
    "error": "Not scored: the server or the data failed. The run's log of this sample has the error.",
}

Json = dict[str, Any]  # as `sample.js` reads it


class _Reply(NamedTuple):
    run: str  # with its seed and the number of the draw, where there are several
    draw: Draw
    settings: RunSettings
    command: str

    @property
    def listed(self) -> list[Any]:
        """Its run, its status, its score as the list shows it and filters by it, and whether it failed."""
        record, score = self.draw.record, self.draw.values.get("score")
        has_failed = score is None or (score <= 0 if record.probes else score < 1)
        shown = None if score is None else KINDS[record.kind].suite.unit.write(score)
        return [self.run, record.status, shown, has_failed]


def chunks_of(section: Section, code: SectionCode, index: list[list[Any]]) -> Iterator[list[Json]]:
    """Yield a section's texts in chunks, and then add to `index` what the list shows of each sample.

    A context's samples stand together, since they show the same code.
    """
    entries = {}
    keys = sorted(section.records, key=lambda key: section.records[key].context_id)
    size = max(1, _REPLIES_A_CHUNK // len(section.runs))
    for number, start in enumerate(range(0, len(keys), size)):
        chunk = []
        for place, key in enumerate(keys[start : start + size]):
            record, replies = section.records[key], list(_replies(section, code, key))
            names = [section.name, task_name(record.kind, record.official), record.id, record.repo, record.length]
            entries[key] = [*names, record.question_id, number, place, [reply.listed for reply in replies]]
            chunk.append(_SampleTexts(record, code).of(replies))
        yield chunk
    in_order = sorted(section.records, key=lambda key: section.kinds.index(section.records[key].kind))
    index += [entries[key] for key in in_order]


def _replies(section: Section, code: SectionCode, key: str) -> Iterator[_Reply]:
    for run in section.runs:
        for seed, replicate in zip(run.seeds, run.replicates, strict=True):
            draws = replicate.draws.get(key, [])
            for number, draw in enumerate(draws, 1):
                name = f"{run.label}, seed {seed}" if len(run.replicates) > 1 else run.label
                command = code.command(draw.record, replicate.settings, replicate.files[key])
                yield _Reply(f"{name}, draw {number}" if len(draws) > 1 else name, draw, replicate.settings, command)


class _SampleTexts:
    def __init__(self, record: Record, code: SectionCode) -> None:
        self._record, self._form = record, KINDS[record.kind].answer
        self._code = code
        self._results: dict[str, int] = {}
        self._functions: dict[tuple[str, str], int] = {}  # the title and source of each that an item opens, in order

    def of(self, replies: list[_Reply]) -> Json:
        record = self._record
        shown = [self._reply(reply) for reply in replies]
        # A question that names a function by its file does not show it.
        named = _QUALIFIED_NAME.search(record.question) if record.question_id and self._functions else None
        apart = "\n\n" if self._form == "functions" else "\n"
        probes = max((reply.draw.record.probes for reply in replies), key=lambda probes: [p["name"] for p in probes])
        return {
            "question": self._source(record.question),
            "gold": self._answer(apart.join(record.gold)),
            "neutral": self._answer("\n".join(map(_first_line, record.neutral))),
            "goldFiles": record.gold_files,
            "anchor": self._named(named[1]) if named else [],
            "probes": [[p["name"], *map(self._source, (p["lead"], p["target"], p["definition"]))] for p in probes],
            "replies": shown,
            "results": list(self._results),
            "code": [] if self._code.is_withheld else list(self._functions),
        }

    def _named(self, name: str, is_gold: bool = False) -> list[int]:
        return self._positions(namesakes(self._code.find(self._record, name), self._record.gold_files, is_gold))

    def _positions(self, functions: Iterable[tuple[str, str]]) -> list[int]:
        return [self._functions.setdefault(function, len(self._functions)) for function in functions]

    def _result(self, text: str | None) -> int:
        """Return the position of a tool's result. Runs often read the same files."""
        shown = "(This call did not run.)" if text is None else self._source(text)
        return self._results.setdefault(shown, len(self._results))

    def _source(self, text: str) -> str:
        """Return a text that may hold the dataset's code."""
        return _WITHHELD if text and self._code.is_withheld else text

    def _answer(self, text: str) -> str:
        """Return a gold or a reply, which is a copy of the dataset's text unless the task asks for names."""
        return text if self._form == "names" else self._source(text)

    def _reply(self, reply: _Reply) -> Json:
        draw, record = reply.draw, reply.draw.record
        shown: Json = {"summary": _summary(draw), "remarks": list(_remarks(reply)), "command": reply.command}
        if record.probes:
            shown["bits"] = [[p["bits"], p["twin_bits"], p["distance"], p["is_greedy"]] for p in record.probes]
        elif not reply.settings.is_shared:
            shown |= {"reasoning": self._source(record.reasoning), **self._marks(draw)}
            if draw.values or record.reply:
                shown["reply"] = self._answer(record.reply)
        if record.question and record.question != self._record.question:
            shown["question"] = self._source(record.question)
        if record.transcript:
            opening = takewhile(lambda message: message["role"] != "assistant", record.transcript)
            shown["opening"] = self._source("\n\n".join(message["content"] or "" for message in opening))
            shown["opened"] = record.files_opened
            shown["turns"] = [
                [written, [(call, self._result(result)) for call, result in exchanges], self._source(note)]
                for written, exchanges, note in _turns(record)
            ]
        return shown

    def _marks(self, draw: Draw) -> Json:
        """Return a reply's items by their verdicts: a name, or else that, a note and positions in `code`."""
        marks = draw.grade.marks if draw.grade else []
        if self._code.is_withheld and self._form == "lines":
            return {}
        items: dict[str, list[Any]] = defaultdict(list)
        diffs = []
        for mark, cause in zip(marks, draw.causes, strict=True):
            if mark.verdict == "neutral" or mark.credit == 1:
                items[mark.verdict].append(mark.item)
                continue
            group: str = mark.verdict
            notes = [] if cause is None or cause in ("not_found", "unclassified") else [CAUSES[cause]]
            code = None
            if self._form == "functions":  # The log has its text, so no namesake can be taken for it.
                title = f"{mark.item}, as the {'gold' if mark.gold else 'reply'} has it"
                code = self._positions([(title, mark.gold or mark.predicted)])
            elif self._form == "names":
                is_gold = group == "missed"
                code = self._named(mark.item, is_gold) if is_gold or len(items["extra"]) < _MOST_LOOKED_UP else []
            if group == "matched":
                group = "partial"
                diffs += [f"@ {mark.item}", *_diff(mark)]
            items[group].append([mark.item, ", ".join(notes), code])
        return {"items": items, "diff": self._source("\n".join(diffs))}


def _turns(record: Record) -> Iterator[tuple[str, list[tuple[str, str | None]], str]]:
    """Yield what the model wrote at each turn, its calls with their results, and what the loop then said."""
    starts = [number for number, message in enumerate(record.transcript) if message["role"] == "assistant"]
    for start, end in pairwise([*starts, len(record.transcript)]):
        reply, *answers = record.transcript[start:end]
        note = "\n\n".join(answer["content"] or "" for answer in answers if answer["role"] != "tool")
        # Results are logged in the order of the calls, whose ids some servers repeat.
        functions = (call["function"] for call in reply.get("tool_calls") or ())
        calls = [f"{function['name']}({function['arguments']})" for function in functions]
        results = [answer["content"] for answer in answers if answer["role"] == "tool"]
        if not calls and (written := _RESULTS.match(note)):  # The text protocol logs a call of any form in its tags.
            calls, results = _CALL.findall(reply["content"] or ""), written[1].split(_BETWEEN_RESULTS)
            calls = calls if len(calls) >= len(results) else []  # One tag held several, so none can be placed.
            note = note[written.end() :].strip()
        exchanges = [(call or "(See what the model wrote.)", result) for call, result in zip_longest(calls, results)]
        yield reply.get("raw") or reply["content"] or "", exchanges, note


def _first_line(item: str) -> str:
    """Return a name, or a function's signature."""
    return next((line for line in map(str.strip, item.split("\n")) if line and not line.startswith("@")), "")


def _diff(mark: Mark) -> Iterator[str]:
    """Yield the lines that differ from the gold to the reply, as the scorer normalised them, and some around them."""
    gold, given = mark.gold.split("\n"), mark.predicted.split("\n")
    for edit in Indel.opcodes(gold, given):
        old, new = gold[edit.src_start : edit.src_end], given[edit.dest_start : edit.dest_end]
        if edit.tag != "equal":
            yield from (*(f"-{line}" for line in old), *(f"+{line}" for line in new))
        elif len(old) > 2 * _DIFF_CONTEXT + 1:
            yield from (f" {line}" for line in (*old[:_DIFF_CONTEXT], "…", *old[-_DIFF_CONTEXT:]))
        else:
            yield from (f" {line}" for line in old)


def _summary(draw: Draw) -> str:
    if not draw.values:
        return _NOT_SCORED[draw.record.status]
    score = KINDS[draw.record.kind].suite.unit.write(draw.values["score"])
    if probes := draw.record.probes:
        greedy = sum(probe["is_greedy"] for probe in probes)
        return f"Gain {score} bits a probe. Greedy decoding gives {greedy} of the {len(probes)} targets."
    if not draw.grade:
        return f"Score {score}."
    recall, precision = (PERCENT.write(draw.grade.scores[name]) for name in ("recall", "precision"))
    losses = {title: draw.values[f"lost_{cause}"] for cause, title in CAUSES.items()}
    lost = ", ".join(f"{PERCENT.write(loss)} {title}" for title, loss in losses.items() if loss >= 0.0005)
    return f"Score {score}. Recall {recall}, precision {precision}." + (f" Points lost: {lost}." if lost else "")


def _remarks(reply: _Reply) -> Iterator[str]:
    draw, record = reply.draw, reply.draw.record
    if reply.settings.is_shared:
        yield "This run comes from a file that holds scores only, so the page has none of its texts."
    elif record.status == "unparsed" and draw.grade and not draw.grade.readable:
        is_reasoning = {"reasoning_only", "reasoning_cut_off"}.intersection(symptoms_of(record))
        yield f"Unparsed: the model gave {'only reasoning' if is_reasoning else 'no answer in a form that is read'}."
    if record.cut_off:
        yield "A reply was cut off by its budget."
    if record.past_trained_window:
        yield "The prompt is longer than the window that the model was trained on."
    if record.evidence_recall is not None and record.evidence_recall < 1:
        yield f"The excerpts that were retrieved held {record.evidence_recall:.0%} of the evidence."
    if record.edited_reply is not None or record.user_scores:
        yield "The run's YAML changed the reply or its score, so the marks below may not add up to it."
    if "changed_prompt" in reply.settings.facts or reply.settings.has_system_instruction:
        yield "The run's YAML or system instruction changed the prompt. The command below prints it before that change."
