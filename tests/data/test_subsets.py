"""`subset=quick`."""

from collections import Counter
from types import SimpleNamespace

import pytest

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.lengths import WINDOWS
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.data import open_dataset, select
from lm_eval_longcode.data.subsets import quick_ids
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.kinds.tasks import expand_tasks, parse_task


def entries(group, **options):
    chosen = Options.from_metadata({"lengths": "all"} | options)
    return [entry for task in expand_tasks([group]) for entry in select(task, chosen).entries()]


@pytest.mark.parametrize(
    ("group", "count", "ids_hash"),
    [
        ("codeladder", 505, "004b3d51687940fe"),
        ("longcodeu", 565, "1b5fb0c9d9a1c05e"),
        ("graphcode", 71, "5ca5f067f8b161b8"),
    ],
)
def test_a_release_keeps_its_quick_subset(group, count, ids_hash):
    quick = entries(group, subset="quick")
    assert (len(quick), text_hash(" ".join(sorted(entry.id for entry in quick)))) == (count, ids_hash)
    tasks = Counter(entry.kind for entry in quick if entry.length in ("128k", None))
    assert max(tasks.values()) - min(tasks.values()) <= 2


def test_it_is_whole_ladders_on_one_long_context_a_language():
    full, quick = entries("codeladder"), entries("codeladder", subset="quick")
    contexts = {entry.context_id: entry.language for entry in quick if entry.length == "128k"}
    questions = {entry.question_id for entry in full if entry.context_id in contexts}
    assert sorted(contexts.values()) == ["python", "rust", "typescript"]
    assert quick == [entry for entry in full if entry.question_id in questions]
    assert len({entry.repo for entry in quick}) == 10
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
