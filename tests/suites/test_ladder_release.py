"""Release ladder2: what it promises; and that it and ladder1 never change."""

import hashlib
from collections import Counter, defaultdict

import pytest

from dataset_builder.audit import audit
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.suites.releases import RELEASES

LADDER, LADDER1 = open_dataset("ladder2"), open_dataset("ladder1")
KINDS = ("find", "callers", "callees", "flow")


def questions_of(kind):
    return [entry for entry in LADDER.entries(kind) if entry.length == "8k"]


def language_of(entry):
    return "typescript" if entry.language == "tsx" else entry.language


def test_it_is_the_released_data_and_is_small():
    assert (LADDER.info.hash, LADDER1.info.hash) == ("8a30e5abceb7900f", "a6cd8673ccc221c2")
    assert sum(path.stat().st_size for path in RELEASES["ladder2"].folder.glob("*.*")) < 8_000_000


@pytest.mark.parametrize("kind", KINDS)
def test_ladders_are_whole_and_stand_one_after_another(kind):
    expected = [
        (f"{kind}-{number:03d}", length)
        for number in range(150)
        for length in ((*DEFAULT_LENGTHS, "256k", "512k", "1m") if number < 50 else DEFAULT_LENGTHS)
    ]
    assert [(entry.question_id, entry.length) for entry in LADDER.entries(kind)] == expected


@pytest.mark.parametrize("kind", KINDS)
def test_no_project_or_language_dominates_a_task_or_a_prefix(kind):
    questions = questions_of(kind)
    languages = Counter(map(language_of, questions))
    assert max(Counter(entry.repo for entry in questions).values()) <= 0.06 * 150
    assert languages["typescript"] >= 0.25 * 150 and languages["rust"] >= 0.2 * 150
    assert Counter(map(language_of, questions[:15])) == {"python": 5, "typescript": 5, "rust": 5}
    assert len({entry.repo for entry in questions[:15]}) == 15


def test_the_projects_are_many_and_permissive():
    projects = defaultdict(set)
    for entry in (entry for kind in KINDS for entry in questions_of(kind)):
        projects[language_of(entry)].add(entry.repo)
    assert len(projects["python"]) >= 20 and len(projects["typescript"]) >= 12 and len(projects["rust"]) >= 6
    assert {source.licence for source in LADDER.info.sources} <= {
        "MIT",
        "Apache-2.0",
        "BSD-3-Clause",
        "MIT OR Apache-2.0",
    }


def test_contexts_are_shared_by_many_questions_and_by_the_tasks():
    at_128k = [[entry.context_id for entry in LADDER.entries(kind) if entry.length == "128k"] for kind in KINDS]
    assert len({context for contexts in at_128k for context in contexts}) == 21  # for 600 questions
    assert len({tuple(contexts[:24]) for contexts in at_128k}) == 1


@pytest.mark.parametrize("length", DEFAULT_LENGTHS)
def test_the_depth_bins_are_equally_filled(length):
    bins = Counter(int(entry.depth * 5) for entry in LADDER.entries("find") if entry.length == length)
    assert bins == dict.fromkeys(range(5), 30)


@pytest.mark.slow
@pytest.mark.network
def test_every_sample_of_ladder1_renders_as_it_was_released():
    """Loading checks each context and question against its own hash. The digest also covers the reference replies."""
    entries = [entry for kind in KINDS for entry in LADDER1.entries(kind)]
    digest = hashlib.sha256()
    for entry in sorted(entries, key=lambda entry: (entry.context_id, entry.id)):
        sample = LADDER1.load(entry)
        digest.update("\0".join([entry.id, sample.prompt, sample.reference, *sample.gold, *sample.neutral]).encode())
    assert (len(entries), digest.hexdigest()[:16]) == (3600, "2c6df005938d8407")


@pytest.mark.slow
@pytest.mark.network
def test_the_first_ladders_pass_the_audit_which_those_of_ladder1_fail():
    for dataset, is_sound in ((LADDER, True), (LADDER1, False)):
        entries = [entry for kind in KINDS for entry in dataset.entries(kind)[:5]]
        assert (audit(dataset, entries).faults == []) is is_sound
