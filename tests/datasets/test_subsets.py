"""`subset=quick`."""

import math
import random
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS, WINDOWS
from lm_eval_longcode.datasets import open_dataset, select
from lm_eval_longcode.datasets.subsets import quick_ids
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.estimates import Point, average
from lm_eval_longcode.results.folders import read_runs
from lm_eval_longcode.suites.tasks import expand_tasks, parse_task


def entries(group, **options):
    chosen = Options.from_metadata({"lengths": "all"} | options)
    return [entry for task in expand_tasks([group]) for entry in select(task, chosen).entries()]


@pytest.mark.parametrize(
    ("group", "dataset", "count", "ids_hash"),
    [
        ("codeladder", "ladder1", 505, "004b3d51687940fe"),
        ("longcodeu", "v1", 565, "1b5fb0c9d9a1c05e"),
        ("codereach", "reach1", 339, "29d001f60d7d43d9"),
        ("graphcode", "v1", 71, "5ca5f067f8b161b8"),
        ("graphcode", "graph2", 71, "e23db505771c60c5"),
        ("codeladder", "ladder2", 549, "ffc4241ad8297ee0"),
    ],
)
def test_a_release_keeps_its_quick_subset(group, dataset, count, ids_hash):
    quick = entries(group, dataset=dataset, subset="quick")
    assert (len(quick), text_hash(" ".join(sorted(entry.id for entry in quick)))) == (count, ids_hash)
    tasks = Counter(entry.kind for entry in quick if entry.length in ("128k", None))
    assert max(tasks.values()) - min(tasks.values()) <= (4 if dataset == "ladder2" else 2)


def test_it_is_whole_ladders_on_one_long_context_a_language():
    full, quick = entries("codeladder"), entries("codeladder", subset="quick")
    contexts = {entry.context_id: entry.language for entry in quick if entry.length == "128k"}
    questions = {entry.question_id for entry in full if entry.context_id in contexts}
    assert sorted(contexts.values()) == ["python", "rust", "typescript"]
    assert quick == [entry for entry in full if entry.question_id in questions]
    assert len({entry.repo for entry in quick}) == 8
    assert len({(entry.kind, entry.length) for entry in quick}) == 4 * sum(size >= 8192 for size in WINDOWS.values())


def test_other_options_narrow_it_and_never_choose_another():
    rust = entries("codeladder_find", subset="quick", languages="rust", lengths="16k")
    everything = entries("codeladder", subset="quick")
    assert rust == [e for e in everything if (e.kind, e.language, e.length) == ("find", "rust", "16k")] != []


def test_the_order_of_the_samples_does_not_matter():
    class Reversed(SimpleNamespace):
        __hash__ = object.__hash__

    dataset, suite = open_dataset("v1"), parse_task("longcodeu_ldu").kind.suite
    backwards = Reversed(entries=lambda kind: dataset.entries(kind)[::-1])
    assert quick_ids(backwards, suite) == quick_ids(dataset, suite)


def test_the_official_data_has_none():
    with pytest.raises(LongcodeError, match="no quick subset"):
        entries("longcodeu_official", subset="quick")


def simulated_points(samples, seed):
    """A model of some skill, that loses some with length, and finds some projects, questions and contexts hard."""
    rng = random.Random(seed)
    skill, decay, middle = rng.uniform(-1, 3), rng.uniform(0, 0.7), rng.uniform(0, 1)
    effects = defaultdict(lambda: rng.gauss(0, 1))
    for entry in samples:
        logit = skill - decay * math.log2(WINDOWS[entry.length or "8k"] / 8192)
        logit += 0.6 * effects[entry.repo] + 0.6 * effects[entry.kind] + 0.3 * effects[entry.language]
        logit += 1.5 * effects[entry.question_id or entry.id] + 0.3 * effects[entry.context_id]
        logit -= middle * (entry.depth is not None and 0.3 < entry.depth < 0.7)
        yield Point(entry, float(rng.random() < 1 / (1 + math.exp(-logit))))


@pytest.mark.parametrize("group", ["codeladder", "longcodeu", "graphcode"])
def test_a_simulated_models_full_score_lies_in_its_quick_interval(group):
    samples = entries(group, lengths=DEFAULT_LENGTHS)
    quick = {entry.id for entry in entries(group, subset="quick")}
    kinds = sorted({entry.kind for entry in samples})
    held = 0
    for seed in range(20):
        points = list(simulated_points(samples, seed))
        full = fmean(fmean(value for entry, value in points if entry.kind == kind) for kind in kinds)
        part = average([point for point in points if point.record.id in quick], kinds)
        held += abs(full - part.mean) <= part.margin < 0.25
    assert held >= 18


@pytest.mark.slow
def test_each_baselines_full_score_lies_in_its_quick_interval():
    quick = {entry.id for entry in entries("codeladder,longcodeu,graphcode", subset="quick")}
    held = []
    for name in ("imports", "lexical", "same_file", "leftovers", "everything"):
        suites = defaultdict(list)
        for run in read_runs(Path(f"published:{name}")):
            for task, records in run.records.items():
                usual = [record for record in records if record.length in (None, *DEFAULT_LENGTHS)]
                suites[parse_task(task).group] += [Point(record, record.scores["score"]) for record in usual]
        for points in suites.values():
            kinds = sorted({point.record.kind for point in points})
            part = average([point for point in points if point.record.id in quick], kinds)
            held.append(abs(average(points, kinds).mean - part.mean) <= part.margin)
    assert len(held) == 11 and all(held)
