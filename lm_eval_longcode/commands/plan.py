"""Show what fits a window, and the tokens and cost of a run. No model is loaded."""

from __future__ import annotations

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lm_eval_longcode.commands.common import add_selection, chosen_metadata, dataset_tasks, positive
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import WINDOWS, parse_tokens
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.budget import Offer, spend

if TYPE_CHECKING:
    from lm_eval_longcode.runner.bill import Prices
    from lm_eval_longcode.runner.choosing import ChosenTask
    from lm_eval_longcode.runner.planning import Bill, Cell, PromptSize

_COLUMNS = ["subset", "lengths", "samples", "cost", "95% interval"]


def budget_text(budget: float, suites: Sequence[Sequence[Offer]]) -> str:
    if not suites:
        raise LongcodeError("No sample fits the window, so there is nothing to buy. Give a larger --window.")
    bought = spend(budget, suites)
    if not bought:
        cheapest = min((offer for of_suite in suites for offer in of_suite), key=lambda offer: offer.high)
        raise LongcodeError(
            f"{budget:g} buys none of these suites. The cheapest run is {_flags(cheapest)} of {cheapest.group}, at "
            f"{_cost([cheapest])}. A lower --max-gen-toks, or an agent's max_turns, lowers its high end."
        )
    total = ["total", "", "", f"{sum(offer.samples for offer in bought):,}", _cost(bought), ""]
    # Each subset at its longest, and at the longest that the whole budget would buy.
    others = []
    for of_suite in suites:
        for subset in dict.fromkeys(offer.subset for offer in of_suite):
            of_subset = [offer for offer in of_suite if offer.subset == subset]
            others += [offer for offer in (of_subset[0], *spend(budget, [of_subset])) if offer not in bought]
    parts = [f"{budget:g} buys:\n", markdown(["suite", *_COLUMNS], [*map(_row, bought), total])]
    if others:
        rows = [[*_row(offer), "yes" if offer.high <= budget else "no"] for offer in dict.fromkeys(others)]
        parts += ["Other choices, each by itself:\n", markdown(["suite", *_COLUMNS, "within the budget"], rows)]
    parts += [f"For {offer.group}, set {_flags(offer)}." for offer in bought]
    parts.append(
        "A cost runs from empty replies to whole reply budgets, for a provider that caches prompts, and the budget is "
        "held against its high end. An interval is in points of 100, for a model in the middle of the scale."
    )
    return "\n".join(parts)


def _row(offer: Offer) -> list[str]:
    lengths = " to ".join(dict.fromkeys(offer.lengths[:1] + offer.lengths[-1:])) or "-"
    margin = "-" if offer.margin is None else f"±{100 * offer.margin:.0f}"
    return [offer.group, offer.subset, lengths, f"{offer.samples:,}", _cost([offer]), margin]


def _cost(offers: Sequence[Offer]) -> str:
    ends = (sum(offer.low for offer in offers), sum(offer.high for offer in offers))
    return " to ".join(dict.fromkeys(f"{end:.2f}" for end in ends))


def _flags(offer: Offer) -> str:
    options = {"subset": offer.subset, "lengths": ",".join(offer.lengths)}
    return f"--metadata '{json.dumps({key: value for key, value in options.items() if value})}'"


_LOWEST_TIER = 200_000  # tokens; no provider's higher price starts below it
_USUAL_PRICE = 3.0  # of a million prompt tokens, for a budget that comes without one
# In the order in which a budget buys them. CodeReach is not among them: hosted chat APIs cannot run it.
_SUITES_TO_BUY = ["codeladder", "longcodeu", "graphcode"]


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
    add(
        "--long-above",
        metavar="TOKENS",
        help="a request with a longer prompt pays the two prices below, such as 200000",
    )
    add("--long-price", help="of a million prompt tokens of such a request (default: 2 times --price)")
    add("--long-output-price", help="of a million of its reply tokens (default: 1.5 times --output-price)")
    add("--include-path", "--include_path", metavar="DIR", help="a folder of your own task files, as for lm_eval")
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    from lm_eval_longcode.runner.bill import Prices
    from lm_eval_longcode.runner.planning import SHORT_EPISODE_TURNS, Limits, plan

    limits = Limits(args.window and parse_tokens(args.window), args.template_tokens, args.max_gen_toks)
    chosen = _chosen_tasks(args)
    options = chosen[0].setup.options
    if args.budget is not None and options.price is None:
        options = replace(options, price=_USUAL_PRICE)
        print(f"A million prompt tokens are taken to cost {_USUAL_PRICE:.2f}. Give your provider's with --price.\n")
    # The replies can be priced by themselves.
    prices = Prices.of(options if options.price is not None else replace(options, output_price=None))
    sizes, method = _prompt_sizes(chosen, args.tokenizer)
    if args.budget is not None and prices:
        pass
        from lm_eval_longcode.runner.budget import offers

        subsets = [options.subset] if options.subset == "quick" or args.subset else ["full", "quick"]
        print(budget_text(args.budget, offers(sizes, subsets, limits, prices)))
    else:
        _print_plan(chosen, plan(sizes, limits), prices)
    if any(task.selection.task.kind.suite.is_likelihood for task in chosen):
        print("CodeReach reads each context and its twin once for all their samples, with no chat template.")
    print(f"{method}, and {args.template_tokens} tokens a prompt for a chat template.")
    if prices and not prices.long_above and any((size.tokens or 0) > _LOWEST_TIER for size in sizes):
        print(
            f"Some prompts have over {_LOWEST_TIER:,} tokens. If they cost more, as they often do, give --long-above."
        )
    if any(task.setup.has_tools for task in chosen):
        print(
            f"An agent's range is for whole episodes: from {SHORT_EPISODE_TURNS} short turns, to every turn with a "
            "full reply and one full tool result. Several large results a turn can exceed it."
        )


def _chosen_tasks(args: argparse.Namespace) -> list[ChosenTask]:
    from lm_eval_longcode.runner.choosing import choose
    from lm_eval_longcode.suites.tasks import expand_tasks

    metadata = chosen_metadata(args)
    options = Options.from_metadata(metadata)
    names = [name for names in args.tasks or () for name in names.split(",") if name]
    if names and (args.include_path or any(name.lower().endswith((".yaml", ".yml")) for name in names)):
        from lm_eval_longcode.harness.offline import own_tasks

        return own_tasks(names, args.include_path, metadata, args.limit)
    if not names and args.budget is not None and not options.dataset:
        names = _SUITES_TO_BUY if options.context in ("full", "none") else _SUITES_TO_BUY[:1]
    return choose(expand_tasks(names or dataset_tasks(options)), options, args.limit)


def _prompt_sizes(chosen: Sequence[ChosenTask], tokenizer: str | None) -> tuple[list[PromptSize], str]:
    """Return the sizes, and the start of a sentence on where they come from."""
    from lm_eval_longcode.core.tokens import load_tokenizer
    from lm_eval_longcode.runner.planning import counted_sizes, stored_sizes

    names = {task.selection.dataset.info.build.get("settings", {}).get("tokenizer") for task in chosen}
    stored_for = sorted(filter(None, names))
    if any(not task.setup.prompt_changes.is_empty for task in chosen):  # The stored counts are of other prompts.
        tokenizer = tokenizer or next(iter(stored_for), None)
    elif names == {tokenizer}:
        tokenizer = None
    if tokenizer:
        return list(counted_sizes(chosen, load_tokenizer(tokenizer))), f"Counted with {tokenizer}"
    if not stored_for:
        return list(stored_sizes(chosen)), "Estimated without a tokenizer"
    return list(stored_sizes(chosen)), f"From the counts stored for {' and '.join(stored_for)}"


def _print_plan(
    chosen: Sequence[ChosenTask], cells: Mapping[tuple[str, str | None], Cell], prices: Prices | None
) -> None:
    from lm_eval_longcode.runner.planning import Cell

    rows = {}
    suites: dict[str, Cell] = defaultdict(Cell)
    for task in chosen:
        for length in (*WINDOWS, None):
            if cell := cells.get((task.name, length)):
                rows[task.name, length or "-"] = cell
                suites[task.selection.task.group] += cell
    if len(suites) > 1:
        rows |= {(group, "subtotal"): cell for group, cell in suites.items()}
    total = sum(suites.values(), Cell())
    print(_prompt_table({**rows, ("total", ""): total}, prices))
    print(_bill(total, prices))
    if prices:
        print("The first table's costs are of prompts alone. The bill is for a provider that caches them.")
    reply_tokens = total.high.count(["reply"])
    output_price = chosen[0].setup.options.output_price
    replies = f"Replies take at most {reply_tokens:,.0f} tokens"
    if prices:
        replies += f", which cost {total.high.cost(prices, ['reply']):.2f}"
    elif output_price is not None:
        replies += f", which cost {reply_tokens * output_price / 1e6:.2f}"
    print(f"{replies}.")


def _range(cell: Cell, value: Callable[[Bill], float], form: str = ",.0f") -> str:
    # Short episodes have more plain input than long ones, since a short history is not cached.
    low, high = (format(end, form) for end in sorted([value(cell.low), value(cell.high)]))
    return low if low == high else f"{low} to {high}"


def _prompt_table(cells: Mapping[tuple[str, str], Cell], prices: Prices | None) -> str:
    from lm_eval_longcode.runner.planning import PROMPT_PARTS

    header = ["task", "bucket", "samples", "fit", "prompt tokens", "with prefix caching"]
    if prices:
        header += ["cost", "cost with caching"]
    rows = []
    for labels, cell in cells.items():
        row = [*labels, f"{cell.samples:,}", f"{cell.fit:,}"]
        row.append(_range(cell, lambda bill: bill.count(PROMPT_PARTS)))
        row.append(_range(cell, lambda bill: bill.count(["plain", "cache_write"])))
        if prices:
            row.append(_range(cell, lambda bill: bill.cost(prices, PROMPT_PARTS, priced_as="plain"), ".2f"))
            row.append(_range(cell, lambda bill: bill.cost(prices, PROMPT_PARTS), ".2f"))
        rows.append(row)
    return markdown(header, rows)


def _bill(total: Cell, prices: Prices | None) -> str:
    def line(title: str, parts: list[str]) -> list[str]:
        row = [title, _range(total, lambda bill: bill.count(parts))]
        if prices:
            tiers = [prices.usual, prices.long] if prices.long_above else [prices.usual]
            row.append(" or ".join(f"{getattr(rates, parts[0]):g}" for rates in tiers) if len(parts) == 1 else "")
            row.append(_range(total, lambda bill: bill.cost(prices, parts), ".2f"))
        return row

    parts = {"plain input": "plain", "cache writes": "cache_write", "cache reads": "cache_read", "replies": "reply"}
    rows = [*(line(title, [part]) for title, part in parts.items()), line("total", list(parts.values()))]
    return markdown(["the bill", "tokens", *(["price", "cost"] if prices else [])], rows)
