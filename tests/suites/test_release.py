"""Releases v1 and graph2: what they promise, and that they never change."""

import re
from collections import Counter

import pytest

from dataset_builder.audit import audit
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.suites.releases import RELEASES
from tests.support.kinds import GRAPHCODE_KINDS, LONGCODEU_KINDS

V1, GRAPH2 = open_dataset("v1"), open_dataset("graph2")


def test_it_is_the_released_data_and_is_small():
    assert (V1.info.hash, GRAPH2.info.hash) == ("20b1123a5c04c92a", "84eb61009d3eb7f8")
    assert sum(path.stat().st_size for path in RELEASES["v1"].folder.glob("*.*")) < 8_000_000


@pytest.mark.slow
@pytest.mark.network
def test_every_sample_renders_to_its_hash():
    entries = sorted((entry for kind in V1.kinds() for entry in V1.entries(kind)), key=lambda entry: entry.context_id)
    assert sum(bool(V1.load(entry).gold) for entry in entries) == 4500


@pytest.mark.slow
@pytest.mark.network
def test_the_audit_finds_faults_in_v1s_graphcode_and_none_in_its_successor():
    for dataset, faulty in ((V1, 3), (GRAPH2, 0)):
        findings = audit(dataset, [entry for kind in GRAPHCODE_KINDS for entry in dataset.entries(kind)])
        assert len({fault.sample_id for fault in findings.faults}) == faulty


@pytest.mark.parametrize("kind", LONGCODEU_KINDS)
def test_cells_are_full_and_any_prefix_is_balanced(kind):
    entries = list(V1.entries(kind))
    assert [entry.length for entry in entries] == list(DEFAULT_LENGTHS) * 100
    assert max(Counter(entry.repo for entry in entries).values()) <= (125 if kind == "ldu" else 60)
    assert len({entry.repo for entry in entries[:25]}) >= 12


def test_the_code_tasks_share_their_contexts():
    assert len({tuple(entry.context_id for entry in V1.entries(kind)) for kind in LONGCODEU_KINDS[:7]}) == 1


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("kind", ["sre_t1", "sre_t2"])
def test_no_similar_gold_is_a_one_liner_or_a_dunder(kind):
    gold = [find_functions(item)[0] for entry in V1.entries(kind) for item in V1.load(entry).gold]
    assert len(gold) >= 1500
    assert [f.name for f in gold if f.text.count("\n") < 3 or re.fullmatch(r"__\w+__", f.name)] == []


def test_the_projects_are_recent_and_permissive():
    used = {entry.repo for kind in LONGCODEU_KINDS for entry in V1.entries(kind)}
    sources = [source for source in V1.info.sources if source.name in used]
    assert len(sources) >= 24 and min(source.first_release for source in sources) > "2024-06-30"
    assert {source.licence for source in sources} <= {"MIT", "Apache-2.0", "BSD-3-Clause"}


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("kind", GRAPHCODE_KINDS)
def test_the_strata(kind):
    samples = [GRAPH2.load(entry) for entry in GRAPH2.entries(kind)]
    repos = Counter(sample.entry.repo for sample in samples)
    assert len(samples) == 125 and len(repos) == 16 and max(repos.values()) <= 25
    assert sum(sample.entry.language != "python" for sample in samples) >= 38
    assert all(set(sample.neutral).isdisjoint(sample.gold) for sample in samples)
    # A caller shows in its own file, but the callees of the last hop show in their caller's.
    hops = 2 if kind.startswith("upstream") else 1
    needed = [{path for hop in sample.hops[:hops] for path in hop.files} for sample in samples]
    anchors = [{sample.anchor.path} for sample in samples]
    assert sum(files != anchor for files, anchor in zip(needed, anchors, strict=True)) > len(samples) / 2
