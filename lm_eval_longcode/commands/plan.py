"""Show what fits a window, and the tokens and cost of a run. No model is loaded."""

import argparse
import functools
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lm_eval_longcode.commands.common import add_selection, chosen_metadata, dataset_tasks, positive
from lm_eval_longcode.core.bill import PROMPT_LINES, Lines, Prices, tokens_on
from lm_eval_longcode.core.options import Options, option_names
from lm_eval_longcode.core.sample import WINDOWS, parse_tokens
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.core.tokens import load_tokenizer
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner import planning
from lm_eval_longcode.runner.choosing import ChosenTask, choose
from lm_eval_longcode.runner.planning import Cell, Limits, Offer, PromptSize, spend
from lm_eval_longcode.suites.tasks import expand_tasks

_LOWEST_TIER = 200_000  # tokens; no provider's higher price starts below it
_USUAL_PRICE = 3.0  # of a million prompt tokens, for a budget that comes without one
# In the order in which a budget buys them. CodeReach is not among them: hosted chat APIs cannot run it.
_SUITES_TO_BUY = ["codeladder", "longcodeu", "graphcode"]
_OFFER_COLUMNS = ["suite", "subset", "lengths", "samples", "cost", "95% interval"]
_BILL_LINES = {"plain input": "plain", "cache writes": "cache_write", "cache reads": "cache_read", "replies": "reply"}


def _count(text: str) -> int:
    return 0 if text == "0" else positive(text)


def _amount(text: str) -> float:
    if not re.fullmatch(r"\$?(\d+\.?\d*|\.\d+)", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount such as 500 or 12.50")
    return float(text.lstrip("$"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--budget", type=_amount, help="a sum of money: show which suites, subsets and lengths it buys")
    add("--tokenizer", help="a model's Hub id or folder, to count with (default: use the dataset's stored counts)")
    add("--window", help="the model's window, such as 32768 or 32k (default: no limit)")
    add("--max-gen-toks", type=positive, help="as in --gen_kwargs: replaces every sample's reply budget")
    add("--template-tokens", type=_count, default=32, help="what the chat template adds to a prompt (default: 32)")
    add("--price", help="of a million prompt tokens")
    add("--cached-price", help="of a million tokens read from the cache (default: 0.1 times --price)")
    add("--cache-write-price", help="of a million tokens written to it (default: 1.25 times --price)")
    add("--output-price", help="of a million reply tokens (default: 5 times --price)")
    add("--long-above", metavar="TOKENS", help="such as 200000: a longer prompt pays the two prices below")
    add("--long-price", help="of a million prompt tokens of such a request (default: 2 times --price)")
    add("--long-output-price", help="of a million of its reply tokens (default: 1.5 times --output-price)")
    add("--include-path", "--include_path", metavar="DIR", help="a folder of your own task files, as for lm_eval")
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    limits = Limits(args.window and parse_tokens(args.window), args.template_tokens)
    metadata = chosen_metadata(args)
    chosen = [task.set_up(budget=args.max_gen_toks or task.setup.budget) for task in _chosen_tasks(args, metadata)]
    options = chosen[0].setup.options
    if args.budget is not None and options.price is None:
        options = replace(options, price=_USUAL_PRICE)
        print(f"A million prompt tokens are taken to cost {_USUAL_PRICE:.2f}. Give your provider's with --price.\n")
    prices = Prices.of(options)
    sizes, method = _prompt_sizes(chosen, args.tokenizer)
    if args.budget is not None and prices:
        subsets = [options.subset] if options.subset == "quick" or "subset" in metadata else ["full", "quick"]
        suites = defaultdict(list)
        for size in sizes:
            suites[size.task.selection.task.group].append(size)
        offers = [list(planning.offers(of_suite, subsets, args.limit, limits, prices)) for of_suite in suites.values()]
        _print_offers(args.budget, offers, functools.partial(_flags, args, metadata))
    else:
        _print_plan(chosen, planning.plan(sizes, limits), prices)
    print(f"{method}, and {args.template_tokens} tokens a prompt for a chat template.")
    if options.price and not options.long_above and any((size.tokens or 0) > _LOWEST_TIER for size in sizes):
        print(f"Some prompts have over {_LOWEST_TIER:,} tokens. If they cost more, as is usual, give --long-above.")
    if any(task.setup.has_tools for task in chosen):
        print(
            f"An agent's range is for whole episodes: from {planning.SHORT_EPISODE_TURNS} short turns, to every turn "
            "with a full reply and one full tool result. Several large results a turn can exceed it."
        )


def _chosen_tasks(args: argparse.Namespace, metadata: Mapping[str, Any]) -> list[ChosenTask]:
    options = Options.from_metadata(metadata)
    names = [name for names in args.tasks or () for name in names.split(",") if name]
    limit = args.limit if args.budget is None else None  # An offer takes the first samples of its own lengths.
    if names and (args.include_path or any(name.lower().endswith((".yaml", ".yml")) for name in names)):
        from lm_eval_longcode.harness.offline import own_tasks

        return own_tasks(names, args.include_path, metadata, limit)
    if not names and args.budget is not None and not options.dataset:
        names = _SUITES_TO_BUY if options.context in ("full", "none") else _SUITES_TO_BUY[:1]
    return choose(expand_tasks(names or dataset_tasks(options)), options, limit)


def _prompt_sizes(chosen: Sequence[ChosenTask], tokenizer: str | None) -> tuple[list[PromptSize], str]:
    """Return the sizes, and the start of a sentence on where they come from."""
    names = {task.selection.dataset.info.build.get("settings", {}).get("tokenizer") for task in chosen}
    stored_for = sorted(filter(None, names))
    if any(not task.setup.prompt_changes.is_empty for task in chosen):  # The stored counts are of other prompts.
        tokenizer = tokenizer or next(iter(stored_for), None)
    elif names == {tokenizer}:
        tokenizer = None
    if tokenizer:
        return planning.counted_sizes(chosen, load_tokenizer(tokenizer)), f"Counted with {tokenizer}"
    method = f"From the counts stored for {' and '.join(stored_for)}" if stored_for else "Estimated without a tokenizer"
    return planning.stored_sizes(chosen), method


def _span(low: float, high: float, form: str) -> str:
    # Short episodes have more plain input than long ones, since a short history is not cached.
    return " to ".join(dict.fromkeys(format(end, form) for end in sorted([low, high])))


def _print_plan(
    chosen: Sequence[ChosenTask], cells: Mapping[tuple[str, str | None], Cell], prices: Prices | None
) -> None:
    def tokens(cell: Cell, lines: Sequence[str]) -> str:
        return _span(tokens_on(cell.low, lines), tokens_on(cell.high, lines), ",.0f")

    def cost(cell: Cell, lines: Sequence[str], at: Prices | None = prices) -> list[str]:
        return [_span(at.cost(cell.low, lines), at.cost(cell.high, lines), ".2f")] if at else []

    uncached = prices and prices._replace(usual=Lines(*[prices.usual.plain] * 3), long=Lines(*[prices.long.plain] * 3))
    parts: dict[tuple[str, str], Cell] = {}
    suites: dict[str, Cell] = defaultdict(Cell)
    for task in chosen:
        for length in (*WINDOWS, None):
            if cell := cells.get((task.name, length)):
                parts[task.name, length or "-"] = cell
                suites[task.selection.task.group] += cell
    if len(suites) > 1:
        parts |= {(group, "subtotal"): cell for group, cell in suites.items()}
    total = parts["total", ""] = sum(suites.values(), Cell())
    header = ["task", "bucket", "samples", "fit", "prompt tokens", "with prefix caching"]
    rows = []
    for labels, cell in parts.items():
        counts = [f"{cell.samples:,}", f"{cell.fit:,}", tokens(cell, PROMPT_LINES), tokens(cell, PROMPT_LINES[:2])]
        rows.append([*labels, *counts, *cost(cell, PROMPT_LINES, uncached), *cost(cell, PROMPT_LINES)])
    print(markdown(header + (["cost", "cost with caching"] if prices else []), rows))

    tiers = [prices.usual, prices.long][: 2 if prices.long_above else 1] if prices else []
    rows = []
    for title, line in [*_BILL_LINES.items(), ("total", "")]:
        lines = [line] if line else Lines._fields
        price = [" or ".join(f"{getattr(rates, line):g}" for rates in tiers if line)] if prices else []
        rows.append([title, tokens(total, lines), *price, *cost(total, lines)])
    print(markdown(["the bill", "tokens", *(["price", "cost"] if prices else [])], rows))
    if prices:
        print("The first table's costs are of prompts alone. The bill is for a provider that caches them.")


def _print_offers(budget: float, suites: Sequence[Sequence[Offer]], flags: Callable[[Offer], str]) -> None:
    if not any(suites):
        raise LongcodeError("No sample fits the window, so there is nothing to buy. Give a larger --window.")
    bought = spend(budget, suites)
    if not bought:
        cheapest = min((offer for of_suite in suites for offer in of_suite), key=lambda offer: offer.high)
        raise LongcodeError(
            f"{budget:g} buys none of these suites. The cheapest run is {flags(cheapest)} of {cheapest.group}, at "
            f"{_cost([cheapest])}. A lower --max-gen-toks, or an agent's max_turns, lowers its high end."
        )
    total = ["total", "", "", f"{sum(offer.samples for offer in bought):,}", _cost(bought), ""]
    print(f"{budget:g} buys:\n\n{markdown(_OFFER_COLUMNS, [*map(_row, bought), total])}")
    # Each subset at its longest, and at the longest that the whole budget would buy.
    others = []
    for of_suite in suites:
        for subset in dict.fromkeys(offer.subset for offer in of_suite):
            of_subset = [offer for offer in of_suite if offer.subset == subset]
            others += [offer for offer in (of_subset[0], *spend(budget, [of_subset])) if offer not in bought]
    if others:
        rows = [[*_row(offer), "yes" if offer.high <= budget else "no"] for offer in dict.fromkeys(others)]
        print(f"Other choices, each by itself:\n\n{markdown([*_OFFER_COLUMNS, 'within the budget'], rows)}")
    for offer in bought:
        print(f"For {offer.group}, set {flags(offer)}.")
    print(
        "A cost runs from empty replies to whole reply budgets, for a provider that caches prompts, and the budget is "
        "held against its high end. An interval is in points of 100, for a model in the middle of the scale."
    )


def _row(offer: Offer) -> list[str]:
    lengths = " to ".join(dict.fromkeys(offer.lengths[:1] + offer.lengths[-1:])) or "-"
    margin = "-" if offer.margin is None else f"±{100 * offer.margin:.0f}"
    return [offer.group, offer.subset, lengths, f"{offer.samples:,}", _cost([offer]), margin]


def _cost(offers: Sequence[Offer]) -> str:
    return _span(sum(offer.low for offer in offers), sum(offer.high for offer in offers), ".2f")


def _flags(args: argparse.Namespace, metadata: Mapping[str, Any], offer: Offer) -> str:
    """Return the flags of `lm_eval` that run an offer. They hold all of the user's own that its cost rests on."""
    options = {key: value for key, value in metadata.items() if key in option_names()} | {"subset": offer.subset}
    if offer.lengths:
        options["lengths"] = ",".join(offer.lengths)
    flags = ["--limit", str(args.limit)] if args.limit else []
    flags += ["--gen_kwargs", f"max_gen_toks={args.max_gen_toks}"] if args.max_gen_toks else []
    return shlex.join([*flags, "--metadata", json.dumps(options)])
