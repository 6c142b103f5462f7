"""CodeReach through the builder: build, audit and export, with the real language servers."""

import re
from collections import defaultdict
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
from filelock import FileLock

from dataset_builder.suites import BUILDER_SUITES
from dataset_builder.suites.codereach.audit import check_dataset, check_sample, question_of, shared_functions
from dataset_builder.suites.codereach.probes import split_plain_files
from lm_eval_longcode.core.tokens import load_tokenizer
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.datasets.recipe import Recipe
from tests.support.model_server import SMALL_MODEL
from tests.support.projects import write
from tests.support.reach_projects import boat_files, reach_projects
from tests.support.runs import build_with_empty_cache
from tests.support.rust import needs_rust_analyzer

pytestmark = pytest.mark.network  # The builder fetches a tokenizer or a language server.

OPTIONS = ["--tasks", "codereach", "--samples", "3", "--lengths", "2k,4k,8k,16k", "--name", "boats"]


@pytest.fixture(scope="session")
def boats(shared):
    root = shared / "reach"
    with FileLock(shared / "boats.lock"):
        if not (root / "printed.txt").exists():
            printed = build_with_empty_cache(
                root, "1", *reach_projects(root / "sources"), "--out", root / "boats", *OPTIONS
            )
            (root / "printed.txt").write_text(printed)
    return root / "boats"


def load_all(folder):
    dataset = open_dataset(str(folder))
    return [dataset.load(entry) for kind in dataset.kinds() for entry in dataset.entries(kind)]


@pytest.fixture(scope="session")
def samples(boats):
    return load_all(boats)


def target_of(sample, probe):
    return sample.question[probe.start : probe.end]


def test_it_gives_the_lengths_that_it_can_fill_and_passes_the_audit(boats, samples, command):
    lengths = defaultdict(list)
    for sample in samples:
        lengths[sample.entry.language, sample.entry.question_id].append(sample.entry.length)
    assert len(lengths) == 6
    for (language, _), found in lengths.items():
        assert found == (["2k", "4k", "8k", "16k"] if language == "python" else ["2k", "4k", "8k"])
    assert "At 16k, 2 of 6 CodeReach groups have no context" in (boats.parent / "printed.txt").read_text()
    code, printed = command("longcode-builder", "audit", boats)
    assert code == 0 and " 0 faults" in printed, printed


def test_a_target_is_what_the_sources_say(samples):
    """Each invented function, and its caller, has a number of its own."""
    for sample in samples:
        for probe in sample.probes:
            number = re.search(r" \* (\d+) ", probe.definition)[1]
            assert probe.definition in sample.context and "fit_" not in probe.definition
            if sample.entry.kind == "call":
                assert f"(size_{number}" in probe.lead and target_of(sample, probe) == probe.name
            else:
                assert f" {probe.name}({target_of(sample, probe)}" in probe.definition
                assert target_of(sample, probe).endswith(")")
            own = "".join(f.text for f in split_plain_files(sample.context) if f.path.startswith(sample.entry.repo))
            assert not re.search(rf"(fit|check)_\w+_{number}\b", own)


def test_groups_share_no_function_and_tasks_share_contexts(samples):
    shortest = [sample for sample in samples if sample.entry.length == "2k"]
    bodies = [probe.definition.replace(probe.name, "") for sample in shortest for probe in sample.probes]
    assert len(set(bodies)) == len(bodies) == 6 * 12
    contexts = {
        k: {s.entry.context_id for s in samples if (s.entry.kind, s.entry.length) == (k, "8k")}
        for k in ("call", "signature")
    }
    assert contexts["call"] == contexts["signature"]


def test_tokens_and_distances_are_those_of_the_whole_text(samples):
    encode = load_tokenizer(SMALL_MODEL)
    for sample in samples:
        probe = sample.probes[5]
        between = sample.prompt[sample.context.index(probe.definition) : len(sample.context) + probe.start]
        assert sample.entry.prompt_tokens == len(encode(sample.prompt)) == len(encode(sample.twin + sample.question))
        assert abs(probe.distance - len(encode(between))) <= 2


def test_the_probes_do_not_follow_the_order_of_the_definitions(samples):
    for sample in samples:
        places = [sample.context.index(probe.name) for probe in sample.probes]
        assert places not in (sorted(places), sorted(places, reverse=True))


@pytest.mark.slow
def test_another_hash_seed_gives_the_same_bytes(boats, tmp_path):
    (tmp_path / "cache").symlink_to(boats.parent / "cache")
    build_with_empty_cache(tmp_path, "2", *reach_projects(tmp_path / "sources"), "--out", tmp_path / "boats", *OPTIONS)
    assert (tmp_path / "boats/rows.json.xz").read_bytes() == (boats / "rows.json.xz").read_bytes()


def test_an_export_gives_the_same_samples_and_can_be_read_by_hand(boats, samples, tmp_path, command):
    assert command("longcode-builder", "export", boats, "--out", tmp_path / "export")[0] == 0
    assert load_all(tmp_path / "export") == samples
    texts = {row["context_id"]: row["text"] for row in pq.read_table(tmp_path / "export/contexts").to_pylist()}
    row = pq.read_table(tmp_path / "export/codereach_signature").to_pylist()[0]
    assert (texts[row["context_id"]], texts[row["twin_id"]]) == (samples[0].context, samples[0].twin)
    assert [row["question"][probe["start"] : probe["end"]] for probe in row["probes"]] == list(samples[0].gold)


@pytest.mark.slow
def test_it_shares_a_dataset_and_an_export_with_codeladder(tmp_path, command):
    from tests.support.ladder_projects import ladder_projects

    sources = [*ladder_projects(tmp_path / "sources")[:2], write(tmp_path / "skiff", boat_files("python"))]
    options = ["--tasks", "codeladder_callers", "codereach", "--samples", "1", "--lengths", "2k,8k"]
    assert command("longcode-builder", "build", *sources, "--out", tmp_path / "both", *options)[0] == 0
    assert command("longcode-builder", "export", tmp_path / "both", "--out", tmp_path / "export")[0] == 0
    exported = load_all(tmp_path / "export")
    assert {sample.entry.kind for sample in exported} == {"callers", "signature", "call"}
    assert exported == load_all(tmp_path / "both")


@pytest.mark.slow
@needs_rust_analyzer
def test_one_rust_project_is_enough(tmp_path, command):
    source = write(tmp_path / "punt", boat_files("rust"))
    options = ["--tasks", "codereach", "--samples", "1", "--lengths", "2k,4k"]
    code, printed = command("longcode-builder", "build", source, "--out", tmp_path / "out", *options)
    assert code == 0 and '"lengths"' not in printed, printed
    assert " 4 samples, 0 faults" in command("longcode-builder", "audit", tmp_path / "out")[1]
    assert re.search(r"\nfn [a-z]{6}\(\w+: u32, \w+: u32\);", load_all(tmp_path / "out")[0].question)


def test_a_project_that_is_too_small_is_told_what_it_needs(tmp_path, command):
    source = write(tmp_path / "raft", boat_files("python", files=1))
    code, printed = command("longcode-builder", "build", source, "--out", tmp_path / "out", "--tasks", "codereach")
    assert code == 1 and "12 short functions" in printed and not (tmp_path / "out").exists()


def test_real_names_are_refused(tmp_path, command):
    arguments = [tmp_path, "--out", tmp_path / "out", "--tasks", "codereach", "--names", "real"]
    code, printed = command("longcode-builder", "build", *arguments)
    assert code == 1 and "Leave --names real out" in printed


def in_both(sample, old, new):
    return replace(sample, context=sample.context.replace(old, new, 1), twin=sample.twin.replace(old, new, 1))


def with_first_probe(sample, **changes):
    return replace(sample, probes=(replace(sample.probes[0], **changes), *sample.probes[1:]))


def with_file(sample, text):
    return replace(sample, **{key: f"{getattr(sample, key)}\n\n# File: x.py\n{text}" for key in ("context", "twin")})


def with_equal_parameters(sample):
    one, other = (re.search(r"\(.*\)", probe.definition)[0] for probe in sample.probes[:2])
    changed = with_first_probe(sample, definition=sample.probes[0].definition.replace(one, other))
    return in_both(changed, one, other)


def with_one_path(sample):
    return replace(sample, **{key: re.sub(r"part\d+\.py", "a.py", getattr(sample, key)) for key in ("context", "twin")})


DEFECTS = [
    ("call", lambda s: replace(s, twin=s.context), "does not derange"),
    ("call", lambda s: replace(s, twin=s.twin.replace("return", "yield", 1)), "no group's name"),
    ("call", lambda s: replace(s, twin=s.twin + "\n"), "more than names"),
    ("call", lambda s: with_file(s, f"{s.probes[0].name}()"), "exactly once in the context"),
    ("call", lambda s: with_file(s, f"{s.probes[0].lead}other()"), "stands in the context"),
    ("call", lambda s: with_file(s, "def ("), "does not parse"),
    ("call", lambda s: replace(s, question=f"{s.question} {s.probes[0].name}"), "exactly once in the probes"),
    ("call", lambda s: with_first_probe(s, end=s.probes[0].end + 1), "is not its name"),
    ("call", lambda s: with_first_probe(s, lead="def other():"), "does not follow its lead"),
    ("call", lambda s: with_first_probe(s, distance=20), "cannot be 20 tokens"),
    ("call", lambda s: with_first_probe(s, definition="def other(): ..."), "does not define"),
    ("call", lambda s: replace(s, probes=s.probes[:11]), "12 to 16"),
    ("call", lambda s: replace(s, entry=replace(s.entry, prompt_tokens=2047)), "outside its length"),
    ("call", with_equal_parameters, "same parameter list"),
    ("call", with_one_path, "in one file"),
    ("signature", lambda s: with_first_probe(s, end=s.probes[0].end - 1), "not its parameter list"),
    ("signature", lambda s: replace(s, entry=replace(s.entry, depth=(s.entry.depth + 0.5) % 1)), "at its depth"),
]


@pytest.mark.parametrize(("kind", "spoil", "fault"), DEFECTS, ids=[defect[2] for defect in DEFECTS])
def test_the_audit_finds_a_planted_defect(samples, kind, spoil, fault):
    sound = next(s for s in samples if (s.entry.kind, s.entry.language, s.entry.length) == (kind, "python", "2k"))
    spoilt = spoil(sound)
    assert list(check_sample(sound, [sound])) == []
    assert any(fault in finding for finding in check_sample(spoilt, [spoilt]))


def test_the_audit_holds_a_group_to_the_same_probes_at_every_length(samples):
    first, second = samples[:2]
    assert question_of(first) == question_of(second) != question_of(replace(second, probes=second.probes[::-1]))


def test_the_audit_finds_a_function_that_two_groups_share(samples):
    first, other = samples[0], samples[-1]
    copy = first.probes[0].definition.replace(first.probes[0].name, other.probes[0].name)
    assert list(shared_functions([first, other])) == []
    (fault,) = shared_functions([first, with_first_probe(other, definition=copy)])
    assert fault.sample_id == other.entry.id and first.entry.id in fault.message


def test_the_audit_finds_a_replaced_name_of_a_module(boats):
    dataset = Recipe(boats)
    rows = dataset.table("reach")
    group = next(
        group for group in rows["groups"].values() if rows["projects"][group["project"]]["language"] == "python"
    )
    assert list(check_dataset(dataset)) == []
    group["members"][0]["real_name"][1:] = [0, len("import "), len("import math")]
    assert [fault.message.rpartition(": ")[2] for fault in check_dataset(dataset)] == ["math"]


def test_a_lone_project_is_all_of_its_contexts(samples):
    ladder = [s for s in samples if (s.entry.kind, s.entry.language) == ("signature", "typescript")]
    assert [BUILDER_SUITES["codereach"].own_size(sample) for sample in ladder] == [len(s.context) + 2 for s in ladder]
