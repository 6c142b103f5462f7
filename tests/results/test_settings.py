"""Which runs are one, and what may be said of a run."""

import errno
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.datasets import select
from lm_eval_longcode.results import folders
from lm_eval_longcode.results.settings import provenance, public_results
from lm_eval_longcode.results.sharing import write_shared
from lm_eval_longcode.suites.tasks import parse_task
from tests.support import STORED
from tests.support.runs import make_record, model_run

TASK = "graphcode_upstream_1hop"
SECRET = "s3cr3t"


def run_of(model="m", arguments=None, stamp="", **facts):
    run = model_run(model, [make_record("upstream_1hop", 0, reply="[]")], **facts)
    run.results["config"]["model_args"] |= arguments or {}
    run.stamp = stamp
    return run


def identity(**changes):
    return run_of(**changes).settings(TASK).identity


def test_runs_that_differ_in_anything_that_decides_a_score_are_not_one(tmp_path):
    changes = [
        {},
        *({"model": "other"}, {"model_fingerprint": "next"}, {"served_models": ["n"]}, {"revision": "step9"}),
        *({"arguments": {"base_url": f"http://localhost:{port}/v1"}} for port in (1, 2)),
        *({"max_gen_toks": 64}, {"sent": {"top_p": 0.5}}, {"sent": {"unheard_of": 1}}, {"enable_thinking": True}),
        *({"dataset_hash": "def"}, {"options": {"max_turns": 3}}, {"description": "Hi"}, {"prompt_version": "4"}),
        *({"scorer_version": 0}, {"loop_version": 0}, {"filter_list": "[...]"}, {"process_results": "def f(): ..."}),
        *({"model": "unnamed", "stamp": stamp} for stamp in "12"),
    ]
    runs = [run_of(**change) for change in changes]
    for run in runs:
        run.results["n-samples"][TASK]["effective"] = 1
    write_shared(tmp_path / "scores.json", runs)
    own, shared = (
        [run.settings(TASK).identity for run in each] for each in (runs, folders.read_runs(tmp_path / "scores.json"))
    )
    assert len(set(own)) == len(changes) and shared == own


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 7, "arguments": {"seed": 7}, "sent": {"temperature": 0.0, "seed": 7}},
        {"options": {"lengths": ("8k",), "dataset": "/moved", "price": 1.0, "subset": "quick"}},
        {"arguments": {"num_concurrent": 8, "api_key": SECRET}},
        {"stamp": "later", "usage": {"prompt_tokens": 5}},
    ],
)
def test_parts_and_seeds_of_a_run_are_one(change):
    assert identity(**change) == identity()


def test_a_changed_score_is_a_condition_of_its_own():
    assert run_of(filter_list="[...]").settings(TASK).condition.startswith("score ")


def test_a_run_records_how_many_questions_its_task_has():
    options = Options(dataset=str(STORED / "format_3/recipe"), lengths=("2k",))
    selection = select(parse_task("codereach_call"), options)
    questions = {entry.question_id for entry in selection.dataset.entries("call")}
    assert provenance(selection)["questions"] == len(questions) >= len(list(selection.entries()))


def buried(names, leaves):
    """Settings that hold one of `leaves` at any depth."""
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, min_size=1, max_size=2) | st.dictionaries(names, inner, min_size=1, max_size=2),
        max_leaves=4,
    )


NAMES = st.sampled_from(["extra_body", "fallbacks", "reasoning", "model", "x"])
KEYS = st.sampled_from(["api_key", "openai_key", "gateway_token", "apiKey", "X-Auth-Token", "PASSWORD", "headers"])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(NAMES, buried(NAMES, st.dictionaries(KEYS, st.just(SECRET), min_size=1, max_size=1)))
def test_a_key_is_masked_at_any_depth_and_in_json(name, value):
    for form in ({name: value}, json.dumps(value), f"model=m,{name}={value!r}"):
        assert SECRET not in repr(masked(form)) and masked(masked(form)) == masked(form)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(NAMES, buried(NAMES, st.just({"tenant": SECRET})))
def test_a_setting_that_is_not_listed_is_not_published(name, value):
    run = run_of(arguments={name: value}, sent={name: value}, tenant=value, process_docs=f"# {value}")
    public = public_results(run.results, [TASK])
    assert SECRET not in repr(public) and public_results(public, [TASK]) == public


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"base_url": f"https://gate.example/{SECRET}/v1/chat/completions"}, "gate.example/***/v1/chat/completions"),
        (f"model=m,base_url=http://me:{SECRET}@localhost/{SECRET}/v1?x={SECRET},a=1", "localhost/***/v1?x=***,a=1"),
        (f"401 for the header 'Bearer {SECRET}'", "401 for"),
        (
            {"think_end_token": "</t>", "max_tokens": 5, "result_keys": ["f1"], "key": SECRET},
            "'</t>', 'max_tokens': 5, 'result_keys': ['f1']",
        ),
    ],
)
def test_addresses_and_messages_keep_all_but_their_secret(given, kept):
    assert SECRET not in str(masked(given)) and kept in str(masked(given))


def test_a_full_disk_leaves_no_part_of_a_run(tmp_path, monkeypatch):
    def full_at_the_second_task(record, keys):
        if record.kind == "upstream_2hop":
            raise OSError(errno.ENOSPC, "No space left on device")
        return {}

    monkeypatch.setattr(folders, "result_values", full_at_the_second_task)
    with pytest.raises(OSError, match="No space"):
        folders.write_run(tmp_path, model_run("m", [make_record(f"upstream_{hops}hop", 0) for hops in (1, 2)]))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
