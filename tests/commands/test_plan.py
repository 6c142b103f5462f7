"""`longcode plan`."""

import json
import shutil

import pytest

from lm_eval_longcode.core.tokens import load_tokenizer
from lm_eval_longcode.data.recipe import Recipe
from tests.support.model_server import SMALL_MODEL, samples_of

TWO_TASKS = ["--tasks", "longcodeu_cu_p,longcodeu_cu_sa", "--limit", 2, "--window", "8k", "--template-tokens", 0]


def tables(printed):
    """Each table's rows by their first cell. A number is a float, and a range a pair."""

    def value(cell):
        ends = [float(end.replace(",", "")) for end in cell.split(" to ")]
        return ends[0] if len(ends) == 1 else tuple(ends)

    found = []
    for table in printed.split("\n\n")[:2]:
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.split("\n") if line.startswith("|")]
        found.append({row[0]: [value(c) for c in row[1:] if c[:1].isdigit() and c[-1] != "k"] for row in rows[2:]})
    return found


@pytest.fixture
def no_text(monkeypatch):
    monkeypatch.setattr(Recipe, "load", lambda *_: pytest.fail("a sample was loaded"))


def test_stored_counts_give_fit_tokens_and_the_whole_bill(command, request):
    samples = samples_of(["cu_p", "cu_sa"], 1)
    shared = len(load_tokenizer(SMALL_MODEL)(samples[0].preamble + samples[0].context))
    request.getfixturevalue("no_text")
    code, printed = command("longcode", "plan", *TWO_TASKS, "--price", 1000, "--output-price", 2000)
    prompts, bill = tables(printed)
    count, fit, tokens, prefill, cost, cached_cost = prompts["total"]
    assert (code, count, fit, tokens) == (0, 4, 2, sum(sample.entry.prompt_tokens for sample in samples))
    assert bill["cache writes"][0] == bill["cache reads"][0] == tokens - prefill == pytest.approx(shared, abs=20)
    assert cost == pytest.approx(tokens / 1000, abs=0.01)
    assert cached_cost == pytest.approx((tokens - 2 * shared + 1.25 * shared + 0.1 * shared) / 1000, rel=0.01)
    assert bill["total"][1] == pytest.approx((cached_cost, cached_cost + 2 * 2048 * 2000 / 1e6), abs=0.011)


def test_another_tokenizer_counts_exactly_and_shows_progress(command, tmp_path):
    from huggingface_hub import hf_hub_download

    shutil.copy(hf_hub_download(SMALL_MODEL, "tokenizer.json"), tmp_path)
    samples = samples_of(["cu_p", "cu_sa"], 1)
    printed = command("longcode", "plan", *TWO_TASKS, "--tokenizer", tmp_path)[1]
    _, _, tokens, prefill = tables(printed)[0]["total"]
    shared = len(load_tokenizer(SMALL_MODEL)(samples[0].preamble + samples[0].context))
    assert tokens == sum(sample.entry.prompt_tokens for sample in samples) and 0 <= tokens - prefill - shared < 8
    assert "Counting tokens" in printed and f"Counted with {tmp_path}" in printed


@pytest.mark.parametrize("options", [{"layout": "paper"}, {"prompt_cache": "off"}, {"context": "none"}])
def test_options_that_end_the_sharing(command, no_text, options):
    usual = tables(command("longcode", "plan", *TWO_TASKS)[1])[0]["total"]
    prompts, bill = tables(command("longcode", "plan", *TWO_TASKS, "--metadata", json.dumps(options))[1])
    assert prompts["total"][2] == prompts["total"][3] == bill["plain input"][0]
    assert (prompts["total"][2] > usual[2]) == ("layout" in options)


def test_an_agent_gets_a_range_that_holds_what_the_lexical_baseline_sends(command, tmp_path):
    from tests.support.runs import Run

    chosen = ["--tasks", "graphcode", "--limit", 3]
    low, high = tables(command("longcode", "plan", *chosen)[1])[0]["total"][2]
    command("longcode", "baseline", "lexical", *chosen, "--out", tmp_path)
    encode, sent = load_tokenizer(SMALL_MODEL), 0
    for doc in Run(tmp_path).docs.values():
        sizes = [len(encode(message["content"])) for message in doc["transcript"]]
        sent += sum(sum(sizes[:turn]) for turn in range(1, len(sizes), 2))
    assert low < sent < high
    assert all(ends[0] < ends[1] for (ends,) in tables(command("longcode", "plan", *chosen)[1])[1].values())
    assert tables(command("longcode", "plan", *chosen, "--window", "8k")[1])[0]["total"][2][1] < high / 5
    one_turn = tables(command("longcode", "plan", *chosen, "--metadata", '{"max_turns": 1}')[1])[0]["total"]
    assert one_turn[2] == one_turn[3] == 12 * (600 + 32)
