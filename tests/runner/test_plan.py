"""`longcode plan`."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from lm_eval_longcode.core.tokens import load_tokenizer
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.datasets.recipe import Recipe
from lm_eval_longcode.harness.registration import yaml_folder
from tests.support.model_server import SMALL_MODEL, samples_of

LADDER = Path(__file__).parent.parent / "stored/format_2/recipe"
TWO_TASKS = ["--tasks", "longcodeu_cu_p,longcodeu_cu_sa", "--limit", 2, "--window", "8k", "--template-tokens", 0]


def tables(printed):
    """Each table's rows by their first cell. A number is a float, and a range a pair."""

    def value(cell):
        ends = [float(end.replace(",", "")) for end in cell.split(" to ")]
        return ends[0] if len(ends) == 1 else tuple(ends)

    found = []
    for table in printed.split("\n\n")[:2]:
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.split("\n") if line.startswith("|")]
        found.append({row[0]: [value(c) for c in row[1:] if c[:1].isdigit() and c[-1] not in "km"] for row in rows[2:]})
    return found


@pytest.fixture
def no_text(monkeypatch):
    monkeypatch.setattr(Recipe, "load", lambda *_: pytest.fail("a sample was loaded"))


@pytest.mark.network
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


@pytest.mark.network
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


@pytest.mark.network
@pytest.mark.slow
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


def planned(command, *arguments, **options):
    code, printed = command("longcode", "plan", *arguments, "--metadata", json.dumps(options))
    assert code == 0, printed
    return tables(printed)


def test_the_quick_ladder_costs_under_a_fifth_of_the_full_one(command, no_text):
    full, quick = (planned(command, "--tasks", "codeladder", price=3, subset=name)[1] for name in ("full", "quick"))
    assert all(0 < part < whole / 5 for part, whole in zip(quick["total"][1], full["total"][1], strict=True))


def test_a_long_prompt_pays_the_higher_prices_for_all_its_tokens(command, no_text):
    def cost(length, *prices):
        chosen = ["--tasks", "codeladder", "--subset", "quick", "--lengths", length]
        printed = command("longcode", "plan", *chosen, "--price", 30, *prices)[1]
        *_, low, _, high, _ = printed.split("\n\n")[1].splitlines()[-1].split()
        return float(low), float(high) - float(low), "give --long-above" in printed

    prompts, replies, is_warned = cost("256k")
    assert is_warned and cost("128k", "--long-above", 200_000) == cost("128k")
    assert cost("256k", "--long-above", 200_000) == pytest.approx((2 * prompts, 1.5 * replies, False), abs=0.03)
    given = cost("256k", "--long-above", "200k", "--long-price", 90, "--long-output-price", 600)
    assert given == pytest.approx((3 * prompts, 4 * replies, False), abs=0.05)


def test_the_longer_cache_lifetime_costs_more_to_write(command, no_text):
    bill = planned(command, *TWO_TASKS, price=1000, prompt_cache_ttl="1h")[1]
    assert bill["cache writes"][1] == 2000


def test_several_suites_get_subtotals(command, no_text):
    both = planned(command, "--tasks", "codeladder,longcodeu_ldu", "--limit", 3, price=300)[0]
    for tasks, suite in [("codeladder", "codeladder"), ("longcodeu_ldu", "longcodeu")]:
        assert both[suite] == planned(command, "--tasks", tasks, "--limit", 3, price=300)[0]["total"]


def bought(command, budget, *arguments):
    """Each suite's subset, lengths, samples, cost and interval, and the options that run it."""
    code, printed = command("longcode", "plan", "--budget", budget, *arguments)
    assert code == 0, printed
    table = printed.partition("buys:\n\n")[2].partition("\n\n")[0].splitlines()[2:]
    rows = {cells[0]: cells[1:] for cells in ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)}
    advice = [shlex.split(line.rstrip(".")) for line in printed.splitlines() if line.startswith("For ")]
    return rows, {words[1].rstrip(","): words[3:] for words in advice}


def cost_of(command, suite, flags):
    """Plan a run from its flags for `lm_eval`."""
    flags = shlex.split(shlex.join(flags).replace("--gen_kwargs max_gen_toks=", "--max-gen-toks "))
    return tables(command("longcode", "plan", "--tasks", suite, "--price", 3, *flags)[1])[1]["total"][1]


@pytest.mark.parametrize(
    "own",
    [
        ["--metadata", '{"languages": "rust"}'],
        ["--limit", 40, "--max-gen-toks", 300, "--dataset", "ladder1", "--metadata", '{"prompt_cache": "off"}'],
    ],
)
def test_the_options_that_a_budget_prints_keep_the_users_own(command, no_text, own):
    rows, options = bought(command, 50 if len(own) == 2 else 8, "--tasks", "codeladder", *own)
    low, high = cost_of(command, "codeladder", options["codeladder"])
    assert rows["codeladder"][3] == f"{low:.2f} to {high:.2f}"


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        (10, {"codeladder": ["quick", "8k to 32k"]}),
        (500, {"codeladder": ["full", "8k to 128k"], "longcodeu": ["full", "8k to 128k"], "graphcode": ["quick", "-"]}),
    ],
)
def test_a_budget_buys_what_a_plan_prices_within_it(command, no_text, budget, expected):
    rows, options = bought(command, budget)
    total = rows.pop("total")
    assert {suite: row[:2] for suite, row in rows.items()} == expected
    costs = [cost_of(command, suite, options[suite]) for suite in rows]
    assert [row[3] for row in rows.values()] == [f"{low:.2f} to {high:.2f}" for low, high in costs]
    assert float(total[3].split()[-1]) == pytest.approx(sum(high for _, high in costs), abs=0.02)
    assert sum(high for _, high in costs) <= budget


def test_a_budget_keeps_to_the_window_and_the_subset_and_says_what_is_too_dear(command, no_text):
    ladder = ["--tasks", "codeladder", "--window", "16k"]
    full, quick = (bought(command, "$900", *ladder, *more)[0]["codeladder"] for more in ([], ["--subset", "quick"]))
    assert (full[:3], quick[:3]) == (["full", "8k to 16k", "1,200"], ["quick", "8k to 16k", "180"])
    assert 0 < int(full[4][1:]) < int(quick[4][1:])
    code, printed = command("longcode", "plan", "--budget", 1, *ladder)
    assert code == 1 and "The cheapest run" in printed


def test_codereach_reads_each_context_and_its_twin_once(command, no_text):
    dataset = open_dataset("reach1")
    entries = [entry for kind in dataset.kinds() for entry in dataset.entries(kind) if entry.length == "32k"]
    texts = {entry.context_id: entry.prompt_tokens for entry in entries}
    prompts, bill = planned(command, "--tasks", "codereach", "--window", "32k", lengths="32k")
    assert prompts["total"][:2] == [len(entries)] * 2 and bill["total"] == [2 * sum(texts.values())]


def test_each_way_of_giving_context_has_its_own_price(command, no_text):
    def tokens(context, **options):
        chosen = ["--tasks", "codeladder_callers", "--lengths", "1m", "--limit", 1]
        return planned(command, *chosen, context=context, **options)[0]["total"][2]

    assert tokens("none") < tokens("evidence") < tokens("retrieved") < 9000 and tokens("full") > 900_000
    assert tokens("retrieved", retrieved_tokens="16k") - tokens("retrieved") == 8192
    assert tokens("tools")[0] < 5000 < tokens("tools", max_turns=5)[1] < tokens("tools")[1]


@pytest.mark.network
def test_a_task_of_ones_own_is_planned_with_its_settings(command, tmp_path):
    base = f"include: {yaml_folder()}/codeladder/codeladder_find.yaml\nmetadata: {{dataset: {LADDER}}}\n"
    (tmp_path / "drawn.yaml").write_text(f"{base}task: drawn\nrepeats: 3\ngeneration_kwargs: {{max_gen_toks: 50}}")
    (tmp_path / "told.yaml").write_text(f"{base}task: told\ndescription: '{'word ' * 500}'")
    usual = planned(command, "--tasks", "codeladder_find", "--dataset", LADDER)[0]["total"][2]
    prompts, bill = planned(command, "--tasks", tmp_path / "drawn.yaml")
    assert prompts["drawn"][2] == 3 * usual and bill["replies"] == [(0, 150)]
    assert bill["cache reads"][0] == 2 * bill["cache writes"][0] > 0
    assert planned(command, "--tasks", "told", "--include-path", tmp_path)[0]["told"][2] == pytest.approx(
        usual + 500, abs=3
    )


@pytest.mark.parametrize("text", ["task: [", "task: other", "", "include: nowhere.yaml\ntask: a"])
def test_a_wrong_task_file_gets_a_message(command, tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    code, printed = command("longcode", "plan", "--tasks", tmp_path / "mine.yaml")
    assert code == 1 and "longcode: " in printed
