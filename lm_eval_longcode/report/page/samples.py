"""The samples' data in the page: a light index, and the texts in chunks that are unpacked on a click."""

from __future__ import annotations

import base64
import gzip
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from lm_eval_longcode.core.record import STATUSES, Record
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.report.outcomes import Draw
from lm_eval_longcode.report.page.code import CodeRequest, SectionCode
from lm_eval_longcode.report.page.explain import explain
from lm_eval_longcode.report.page.items import code_of, needs_code
from lm_eval_longcode.report.page.packing import SamplePacker, ShownReply, ShownSample, TextLimits
from lm_eval_longcode.report.page.texts import LinePool
from lm_eval_longcode.report.runs import SampleKey, Section
from lm_eval_longcode.results.headline import unit_of
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import task_name

_RESULTS_A_CHUNK = 2000  # so that a click unpacks a few megabytes at most
_QUALIFIED_NAME = re.compile(r"`([^`\n]+::[^`\n]+)`")


@dataclass
class _Sample:
    section: Section
    record: Record
    draws: list[tuple[str, Draw]] = field(default_factory=list)  # each after the name of its run


def packed(value: object) -> str:
    """Return a JSON value as base64 of gzip, which a browser unpacks by itself."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()


class SampleData:
    def __init__(self, sections: Sequence[Section], request: CodeRequest | None) -> None:
        self._samples = [sample for section in sections for sample in _samples_of(section)]
        self.code = {section: SectionCode(section, request) for section in sections}
        # Samples of one repository, and more so of one context, show the same code.
        by_repo = defaultdict(list)
        self._shown: dict[int, ShownSample] = {}
        for position, sample in sorted(enumerate(self._samples), key=lambda item: item[1].record.context_id):
            by_repo[sample.section.name, sample.record.repo].append(position)
            self._shown[position] = _explained(sample, self.code[sample.section])
        self._chunks: list[list[int]] = []
        for positions in by_repo.values():
            size = max(1, _RESULTS_A_CHUNK // len(self._samples[positions[0]].draws))
            self._chunks += [positions[start : start + size] for start in range(0, len(positions), size)]
        self._functions = [
            list(dict.fromkeys(part for position in positions for part in self._shown[position].code))
            for positions in self._chunks
        ]

    def index(self) -> str:
        """Return what the list of samples shows and filters by."""
        runs = list(dict.fromkeys(run for sample in self._samples for run, _ in sample.draws))
        run_numbers = {run: position for position, run in enumerate(runs)}
        chunk_of = {position: chunk for chunk, positions in enumerate(self._chunks) for position in positions}
        samples = []
        for position, sample in enumerate(self._samples):
            record = sample.record
            results = [
                [run_numbers[run], STATUSES.index(draw.record.status), _shown_score(draw), int(_has_failed(draw))]
                for run, draw in sample.draws
            ]
            names = [sample.section.name, task_name(record.kind, record.official), record.id, record.repo]
            samples.append([*names, record.length or "", record.question_id or "", chunk_of[position], results])
        return packed({"runs": runs, "statuses": STATUSES, "lengths": list(WINDOWS), "samples": samples})

    @property
    def chunk_count(self) -> int:
        return len(self._chunks)

    def chunk(self, number: int, limits: TextLimits) -> str:
        pool = LinePool()
        code = {part: position for position, part in enumerate(self._functions[number])}
        samples = {
            position: SamplePacker(pool, limits, self._shown[position], code).pack()
            for position in self._chunks[number]
        }
        return packed({"lines": "\n".join(pool.lines), "samples": samples})

    def code_chunk(self, number: int) -> str:
        """Return the functions that the items of a chunk open."""
        return packed(self._functions[number])


def _samples_of(section: Section) -> list[_Sample]:
    samples: dict[SampleKey, _Sample] = {}
    for run in section.runs:
        for replicate in run.replicates:
            label = f"{run.label}, seed {replicate.settings.seed}" if len(run.replicates) > 1 else run.label
            for key, outcome in replicate.outcomes.items():
                sample = samples.setdefault(key, _Sample(section, outcome.record))
                if not sample.record.gold:  # A sample that could not be loaded has no texts in that run.
                    sample.record = outcome.record
                for position, draw in enumerate(outcome.draws, 1):
                    name = f"{label}, draw {position}" if len(outcome.draws) > 1 else label
                    sample.draws.append((name, draw))
    return sorted(samples.values(), key=lambda sample: section.kinds.index(sample.record.kind))


def _explained(sample: _Sample, code: SectionCode) -> ShownSample:
    record = sample.record
    lookup = code.lookup(record) if any(needs_code(draw) for _, draw in sample.draws) else None
    # A question that names a function by its file does not show it.
    named = _QUALIFIED_NAME.search(record.question) if lookup and record.question_id and record.anchor_name else None
    return ShownSample(
        record=record,
        replies=[ShownReply(draw, explain(draw, lookup)) for _, draw in sample.draws],
        anchor=code_of(lookup.find(named[1])) if lookup and named else [],
        command=code.command(record),
        is_withheld=code.is_withheld,
    )


def _shown_score(draw: Draw) -> str | None:
    """The list shows this number and filters by it, so that the two agree."""
    return unit_of(KINDS[draw.record.kind].suite).write(draw.values["score"]) if draw.values else None


def _has_failed(draw: Draw) -> bool:
    if not draw.values:
        return True
    return draw.values["score"] <= 0 if KINDS[draw.record.kind].suite.is_likelihood else draw.values["score"] < 1
