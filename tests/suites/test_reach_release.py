"""Release reach1: what it promises, and that it never changes."""

from collections import Counter

import pytest

from dataset_builder.audit import audit
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.suites.codereach.suite import CODEREACH
from lm_eval_longcode.suites.releases import RELEASES

REACH = open_dataset("reach1")
KINDS, LANGUAGES = ("signature", "call"), ("python", "typescript", "rust")
ENTRIES = [entry for kind in KINDS for entry in REACH.entries(kind)]


def groups_of(kind):
    return [entry for entry in REACH.entries(kind) if entry.length == "2k"]


def test_it_is_the_released_data_and_is_small():
    assert REACH.info.hash == "9ba0ac8e1113aeee"
    assert sum(path.stat().st_size for path in RELEASES["reach1"].folder.glob("*.*")) < 8_000_000
    assert {s.licence for s in REACH.info.sources} <= {"MIT", "Apache-2.0", "BSD-3-Clause", "MIT OR Apache-2.0"}


@pytest.mark.parametrize("kind", KINDS)
def test_ladders_are_whole_and_stand_one_after_another(kind):
    expected = [(f"{kind}-{number:03d}", length) for number in range(120) for length in WINDOWS]
    expected = [sample for sample in expected if sample != ("signature-071", "1m")]  # The docs say why.
    assert [(entry.question_id, entry.length) for entry in REACH.entries(kind)] == expected


@pytest.mark.parametrize("kind", KINDS)
def test_languages_and_depths_are_equally_filled_also_in_a_prefix(kind):
    for size in (15, 30, 120):
        cells = Counter((entry.language, int(entry.depth * 5)) for entry in groups_of(kind)[:size])
        assert cells == {(language, fifth): size // 15 for language in LANGUAGES for fifth in range(5)}
    assert max(Counter(entry.repo for entry in groups_of(kind)).values()) <= 0.1 * 120


def test_the_default_run_reads_under_13_million_tokens():
    tokens = {entry.context_id: entry.prompt_tokens for entry in ENTRIES if entry.length in CODEREACH.default_lengths}
    assert 2 * sum(tokens.values()) < 13_000_000
    assert max(Counter(entry.context_id for entry in ENTRIES).values()) <= 12


@pytest.mark.network
def test_the_first_context_of_each_language_passes_the_audit():
    first = {entry.context_id for entry in groups_of("call")[:3]}
    first |= {entry.context_id for entry in REACH.entries("call")[: 3 * len(WINDOWS)] if entry.length == "32k"}
    entries = [entry for entry in ENTRIES if entry.context_id in first]
    assert len(first) == 6 and audit(REACH, entries).faults == []
