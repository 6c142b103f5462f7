"""The checks of CodeReach's samples. All but that of the names read the rendered texts alone."""

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from dataset_builder.analysis.outline import text_of
from dataset_builder.languages import builder_language_of
from dataset_builder.suites.codeladder.audit import check_names, parse_fault
from dataset_builder.suites.codereach.probes import (
    LEAST_SHARE,
    MOST_SHARE,
    PROBE_KINDS,
    PlainFile,
    ShownProbe,
    is_at_depth,
    parameter_key,
    parameter_list,
    single_spaced,
    split_plain_files,
)
from dataset_builder.suites.suite import Fault, Tally
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import SEPARATOR
from lm_eval_longcode.core.sample import WINDOWS, Probe, Sample
from lm_eval_longcode.datasets import Dataset
from lm_eval_longcode.datasets.recipe import Recipe
from lm_eval_longcode.suites.codeladder.rendering import WORD, LadderProjectRow, render_pieces
from lm_eval_longcode.suites.codereach.rendering import ReachRows

GROUP_SIZES = range(12, 17)
CHARACTERS_PER_TOKEN = (1.5, 8)  # The audit has no tokenizer, so it holds a distance only to these bounds.


class ReadContext(NamedTuple):
    files: list[PlainFile]
    words: Counter[bytes]
    spaced: str


@functools.lru_cache(maxsize=1)
def _read(context: str) -> ReadContext:
    return ReadContext(split_plain_files(context), Counter(WORD.findall(context.encode())), single_spaced(context))


@functools.lru_cache(maxsize=256)
def _parameter_lists(path: str, text: str) -> dict[str, str]:
    """Return each function of a file by its name."""
    language, data = builder_language_of(path), text.encode()
    if language is None:
        return {}
    root = language.parse(path, data)
    names = (root.descendant_for_byte_range(f.at, f.at + 1) for f in language.outline(path, data).functions)
    return {text_of(name): text_of(parameter_list(name)) for name in names if name}


def check_sample(sample: Sample, siblings: Sequence[Sample]) -> Iterator[str]:
    entry, read = sample.entry, _read(sample.context)
    if not LEAST_SHARE <= (entry.prompt_tokens or 0) / WINDOWS[str(entry.length)] <= MOST_SHARE:
        yield f"context and probes are {entry.prompt_tokens} tokens, which is outside its length"
    if sample is siblings[0]:
        yield from filter(None, (parse_fault(file.path, file.text) for file in read.files))
        yield from _check_twin(siblings)
    elif (sample.question, sample.twin) != (siblings[0].question, siblings[0].twin):
        yield f"its probe text or twin is not that of {siblings[0].entry.id}, which has the same context"
    if len({probe.name for probe in sample.probes}) not in GROUP_SIZES:
        yield "it does not have 12 to 16 functions"
    if repeated := [probe.name for probe in sample.probes if read.words[probe.name.encode()] != 1]:
        yield f"{repeated[0]} does not stand exactly once in the context"
    else:
        yield from _check_group(sample, read)


def _check_group(sample: Sample, read: ReadContext) -> Iterator[str]:
    files, lists = {}, {}
    for probe in sample.probes:
        at = sample.context.find(probe.definition)
        file = next((file for file in read.files if file.start <= at < file.end), None)
        if file is None or probe.name not in _parameter_lists(file.path, file.text):
            yield f"the context does not define {probe.name} as its probe says"
            return
        files[probe.name], lists[probe.name] = file, _parameter_lists(file.path, file.text)[probe.name]
        target = sample.question[probe.start : probe.end]
        yield from PROBE_KINDS[sample.entry.kind].check(
            ShownProbe(probe.name, probe.lead, target, lists[probe.name], read.spaced)
        )
        yield from _check_place(sample, probe, at)
    if len(set(map(parameter_key, lists.values()))) < len(lists):
        yield "two of its functions have the same parameter list"
    own_files = set(files.values())
    start, end = min(file.start for file in own_files), max(file.end for file in own_files)
    if len({file.path for file in own_files}) < 2:
        yield "its definitions stand in one file"
    if any(start < file.start < end and file not in own_files for file in read.files):
        yield "other files stand between its definitions"
    if not is_at_depth(start, len(sample.context) - end, sample.entry.depth or 0):
        yield "its definitions do not stand at its depth"


def _check_place(sample: Sample, probe: Probe, defined_at: int) -> Iterator[str]:
    if not sample.question.endswith(probe.lead, 0, probe.start):
        yield f"the target of {probe.name} does not follow its lead"
    if WORD.findall(sample.question.encode()).count(probe.name.encode()) != 1:
        yield f"{probe.name} does not stand exactly once in the probes"
    characters, (least, most) = len(sample.context) - defined_at + probe.start, CHARACTERS_PER_TOKEN
    if not characters / most <= probe.distance <= characters / least:
        yield f"{probe.name} is {characters} characters from its target, which cannot be {probe.distance} tokens"


def _check_twin(siblings: Sequence[Sample]) -> Iterator[str]:
    """The twin must differ from the context only in that each group's names have all changed places."""
    context, twin = siblings[0].context.encode(), siblings[0].twin.encode()
    words, twin_words = WORD.findall(context), WORD.findall(twin)
    if len(words) != len(twin_words) or WORD.sub(b"_", context) != WORD.sub(b"_", twin):
        yield "the twin differs from the context in more than names"
        return
    changes = {word: other for word, other in zip(words, twin_words, strict=True) if word != other}
    for sample in siblings:
        names = {probe.name.encode() for probe in sample.probes}
        if {changes.pop(name, None) for name in names} != names:
            yield f"the twin does not derange the names of {sample.entry.id}"
    if changes:
        yield f"the twin changes {min(changes).decode()}, which is no group's name"


def question_of(sample: Sample) -> Hashable:
    """Return what a group keeps at every length: its depth, its functions, and its probes in their order."""
    probes = [(p.name, p.definition, p.lead, sample.question[p.start : p.end]) for p in sample.probes]
    return sample.entry.depth, text_hash(repr(probes))


def own_size(sample: Sample) -> int:
    """Return how many characters of the context are of the group's own project."""
    files, at = _read(sample.context).files, sample.context.find(sample.probes[0].definition)
    folders = {file.path.partition("/")[0] for file in files if file.start <= at < file.end}
    return sum(len(SEPARATOR) + file.end - file.start for file in files if file.path.partition("/")[0] in folders)


def check_dataset(dataset: Dataset) -> Iterator[Fault | Tally]:
    entries = [entry for kind in PROBE_KINDS if kind.name in dataset.kinds() for entry in dataset.entries(kind.name)]
    entries.sort(key=lambda entry: -WINDOWS[str(entry.length)])
    shortest = {entry.question_id: entry for entry in entries}
    yield from shared_functions(map(dataset.load, shortest.values()))
    yield from check_names(dataset, _with_replaced_names)


def shared_functions(samples: Iterable[Sample]) -> Iterator[Fault]:
    """Takes one sample of each group."""
    users: dict[str, str] = {}
    for sample in samples:
        for probe in sample.probes:
            user = users.setdefault(single_spaced(probe.definition.replace(probe.name, "")), sample.entry.id)
            if user != sample.entry.id:
                yield Fault(sample.entry.id, f"{probe.name} is also a function of {user}")


def _with_replaced_names(dataset: Recipe) -> Iterator[LadderProjectRow]:
    rows: ReachRows = dataset.table("reach")
    for number, project in enumerate(rows["projects"]):
        sources, names = dataset.source_files(project["source"]), {}
        for member in (m for group in rows["groups"].values() if group["project"] == number for m in group["members"]):
            file, piece, start, end = member["real_name"]
            pieces = render_pieces(project["files"][file], sources[project["files"][file]["path"]], {})
            names[pieces[piece].encode()[start:end].decode()] = member["name"]
        yield {**project, "names": names}
