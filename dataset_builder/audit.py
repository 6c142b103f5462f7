"""A second opinion on gold. It reads what a model is shown, asks no language server, and executes nothing."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from more_itertools import map_reduce
from tqdm import tqdm

from dataset_builder.suites import suite_of, suites_of
from dataset_builder.suites.suite import Fault, Tally, reference_fault, score_of
from lm_eval_longcode.core.sample import WINDOWS, Entry
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.datasets import Dataset, Sample
from lm_eval_longcode.errors import LongcodeError


class Findings(NamedTuple):
    faults: list[Fault]
    tallies: Counter[str]


def audit(dataset: Dataset, entries: Sequence[Entry]) -> Findings:
    dataset.fetch(entries)
    ids = Counter(entry.id for entry in entries)
    found: list[Fault | Tally] = [Fault(sample_id, "the id is used twice") for sample_id, n in ids.items() if n > 1]
    asked: set[Hashable] = set()
    questions: dict[str | None, tuple[str, Hashable]] = {}  # each with the id of its first sample
    own_sizes: dict[Entry, int] = {}
    by_context = map_reduce(entries, lambda entry: entry.context_id).values()
    by_project = sorted(by_context, key=lambda group: (group[0].repo, group[0].context_id))
    for group in tqdm(by_project, "Auditing", unit="context", disable=None):
        samples = []
        for entry in group:
            try:
                samples.append(dataset.load(entry))
            except LongcodeError as error:
                found.append(Fault(entry.id, str(error)))
        for sample in samples:
            for finding in _check(sample, samples, asked):
                found.append(finding if isinstance(finding, Tally) else Fault(sample.entry.id, finding))
            if own_size := suite_of(sample.entry.kind).own_size:
                own_sizes[sample.entry] = own_size(sample)
            if question_of := suite_of(sample.entry.kind).question_of:
                question = question_of(sample)
                first_id, first_question = questions.setdefault(sample.entry.question_id, (sample.entry.id, question))
                if question != first_question:
                    found.append(Fault(sample.entry.id, f"its question, gold or depth bin is not that of {first_id}"))
    found += _shrinking(own_sizes)
    for suite in suites_of(entry.kind for entry in entries):
        try:
            found += suite.check_dataset(dataset)
        except LongcodeError as error:  # such as a source that is gone
            found.append(Fault(dataset.info.name, str(error)))
    tallies = Counter(finding.label for finding in found if isinstance(finding, Tally))
    return Findings([finding for finding in found if isinstance(finding, Fault)], tallies)


def _shrinking(own_sizes: Mapping[Entry, int]) -> Iterator[Fault]:
    shorter: dict[str | None, Entry] = {}  # each question's sample of the length before
    for entry in sorted(own_sizes, key=lambda entry: WINDOWS[str(entry.length)]):
        before = shorter.get(entry.question_id, entry)
        if own_sizes[entry] < own_sizes[before]:
            sizes = f"{own_sizes[before]:,} characters at {before.length}, and {own_sizes[entry]:,} here"
            yield Fault(entry.id, f"the text of its own project shrinks: {sizes}")
        shorter[entry.question_id] = entry


def _check(sample: Sample, siblings: Sequence[Sample], asked: set[Hashable]) -> list[str | Tally]:
    findings = list(suite_of(sample.entry.kind).check_sample(sample, siblings))
    if fault := reference_fault(sample):
        findings.append(fault)
    elif not sample.probes and (score := score_of(sample, "")) != 0:
        findings.append(f"the empty reply scores {score:.3f}")
    subject = _subject(sample)
    if subject in asked:
        findings.append("the same question is asked twice")
    asked.add(subject)
    return findings


def _subject(sample: Sample) -> Hashable:
    """Return what no two samples may share. A question that has an id of its own is asked once at each length."""
    entry = sample.entry
    length = entry.length if entry.question_id else None
    return entry.kind, entry.repo, length, hash(sample.question if sample.anchor.text else sample.gold)


_DEPTHS = ("0-0.2", "0.2-0.4", "0.4-0.6", "0.6-0.8", "0.8-1")


def count_tables(entries: Sequence[Entry]) -> str:
    lengths = [length for length in WINDOWS if any(entry.length == length for entry in entries)]
    tables = [
        _table(entries, "task", ["samples"], lambda entry: "samples"),
        _table(entries, "bucket", lengths, lambda entry: entry.length),
        _table(entries, "depth", _DEPTHS, _depth_label),
        _table(entries, "repository", sorted({entry.repo for entry in entries}), lambda entry: entry.repo),
    ]
    return "\n".join(table for table in tables if table)


def _depth_label(entry: Entry) -> str | None:
    if entry.depth is None:
        return None
    return _DEPTHS[min(len(_DEPTHS) - 1, int(entry.depth * len(_DEPTHS)))]


def _table(entries: Sequence[Entry], title: str, labels: Sequence[str], label_of: Callable[[Entry], str | None]) -> str:
    counts = Counter((label_of(entry), entry.kind) for entry in entries)
    all_kinds = dict.fromkeys(entry.kind for entry in entries)
    kinds = [kind for kind in all_kinds if any(counts[label, kind] for label in labels)]
    rows = [[label, *(str(counts[label, kind]) for kind in kinds)] for label in labels]
    return markdown([title, *kinds], rows) if kinds else ""
