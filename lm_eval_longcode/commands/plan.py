"""Show what fits a window, and the tokens and cost of a run. No model is loaded."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from lm_eval_longcode.commands.common import add_selection, chosen_samples, positive
from lm_eval_longcode.core.lengths import WINDOWS
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.errors import LongcodeError

if TYPE_CHECKING:
    from lm_eval_longcode.run.planning import Cell, Prices, Tokens
    from lm_eval_longcode.run.prompt_sizes import Chosen, PromptSize

_REPLY_PRICE = 5  # times that of a prompt token, unless it is given


def _tokens(text: str) -> int:
    multiplier = {"k": 1024, "m": 1024 * 1024}.get(text[-1:].lower())
    return positive(text[:-1]) * multiplier if multiplier else positive(text)


def _count(text: str) -> int:
    return 0 if text == "0" else positive(text)


def _price(text: str) -> float:
    if not text.lstrip("$").replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a price such as 2.50")
    return float(text.lstrip("$"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tokenizer", help="a model's Hub id or folder, to count with (default: use the dataset's stored counts)")
    add("--window", type=_tokens, help="the model's window, such as 32768 or 32k (default: no limit)")
    add("--max-gen-toks", type=positive, help="as in --gen_kwargs: replaces every sample's reply budget")
    add("--template-tokens", type=_count, default=32, help="what the chat template adds to a prompt (default: 32)")
    add("--price", type=_price, help="of a million prompt tokens")
    add("--cached-price", type=_price, help="of a million tokens read from the cache (default: 0.1 times --price)")
    add("--cache-write-price", type=_price, help="of a million tokens written to it (default: 1.25 times --price)")
    add("--output-price", type=_price, help=f"of a million reply tokens (default: {_REPLY_PRICE} times --price)")
    add_selection(parser)


def run(args: argparse.Namespace) -> None:
    from lm_eval_longcode.run.planning import SHORT_EPISODE_TURNS, Cell, Limits, plan

    prices, chosen = _prices(args), chosen_samples(args)
    sizes, method = _prompt_sizes(chosen, args.tokenizer)
    cells = plan(sizes, Limits(args.window, args.template_tokens, args.max_gen_toks))
    rows = {
        (selection.task.name, length or "-"): cells[selection.task.name, length]
        for selection, _ in chosen
        for length in (*WINDOWS, None)
        if (selection.task.name, length) in cells
    }
    total = sum(cells.values(), Cell())
    print(_prompt_table({**rows, ("total", ""): total}, prices))
    print(_bill(total, prices))
    print(f"{method}, and {args.template_tokens} tokens a prompt for the chat template.")
    if prices:
        print("The first table's costs are of prompts alone. The bill is for a provider that caches them.")
    reply_price = prices.reply if prices else args.output_price
    reply_cost = "" if reply_price is None else f", which cost {total.high.reply * reply_price / 1e6:.2f}"
    print(f"Replies take at most {total.high.reply:,.0f} tokens{reply_cost}.")
    if any(selection.setup.has_tools for selection, _ in chosen):
        print(
            f"An agent's range is for whole episodes: from {SHORT_EPISODE_TURNS} short turns, to every turn with a "
            "full reply and one full tool result. Several large results a turn can exceed it."
        )


def _prices(args: argparse.Namespace) -> Prices | None:
    from lm_eval_longcode.run.planning import Prices
    from lm_eval_longcode.run.prompt_cache import READ_PRICE, WRITE_PRICE

    if args.price is None:
        if args.cached_price is not None or args.cache_write_price is not None:
            raise LongcodeError("A cache's price needs --price too, which is that of a million prompt tokens.")
        return None

    def given_or(price: float | None, multiple: float) -> float:
        return multiple * args.price if price is None else price

    return Prices(
        plain=args.price,
        cache_write=given_or(args.cache_write_price, WRITE_PRICE),
        cache_read=given_or(args.cached_price, READ_PRICE),
        reply=given_or(args.output_price, _REPLY_PRICE),
    )


def _prompt_sizes(chosen: Chosen, tokenizer: str | None) -> tuple[list[PromptSize], str]:
    """Return the sizes, and the start of a sentence on where they come from."""
    from lm_eval_longcode.core.tokens import load_tokenizer
    from lm_eval_longcode.run.prompt_sizes import counted_sizes, stored_sizes

    names = {selection.dataset.info.build.get("settings", {}).get("tokenizer") for selection, _ in chosen}
    if tokenizer and names != {tokenizer}:
        return list(counted_sizes(chosen, load_tokenizer(tokenizer))), f"Counted with {tokenizer}"
    if not any(names):
        return list(stored_sizes(chosen)), "Estimated without a tokenizer"
    return list(stored_sizes(chosen)), f"From the counts stored for {' and '.join(sorted(filter(None, names)))}"


def _range(cell: Cell, value: Callable[[Tokens], float], form: str = ",.0f") -> str:
    # Short episodes have more plain input than long ones, since a short history is not cached.
    low, high = (format(end, form) for end in sorted([value(cell.low), value(cell.high)]))
    return low if low == high else f"{low} to {high}"


def _prompt_table(cells: Mapping[tuple[str, str], Cell], prices: Prices | None) -> str:
    header = ["task", "bucket", "samples", "fit", "prompt tokens", "with prefix caching"]
    if prices:
        header += ["cost", "cost with caching"]
    rows = []
    for labels, cell in cells.items():
        row = [*labels, f"{cell.samples:,}", f"{cell.fit:,}"]
        row += [_range(cell, lambda tokens: tokens.prompt), _range(cell, lambda tokens: tokens.prefill)]
        if prices:
            row.append(_range(cell, lambda tokens: tokens.prompt * prices.plain / 1e6, ".2f"))
            row.append(_range(cell, lambda tokens: tokens.prompt_cost(prices), ".2f"))
        rows.append(row)
    return markdown(header, rows)


def _bill(total: Cell, prices: Prices | None) -> str:
    def line(title: str, part: str) -> list[str]:
        row = [title, _range(total, lambda tokens: getattr(tokens, part))]
        if prices:
            price = getattr(prices, part)
            row += [f"{price:g}", _range(total, lambda tokens: getattr(tokens, part) * price / 1e6, ".2f")]
        return row

    header = ["the bill", "tokens"]
    last = ["total", _range(total, lambda tokens: tokens.prompt + tokens.reply)]
    if prices:
        header += ["price", "cost"]
        last += ["", _range(total, lambda tokens: tokens.cost(prices), ".2f")]
    parts = {"plain input": "plain", "cache writes": "cache_write", "cache reads": "cache_read", "replies": "reply"}
    return markdown(header, [*(line(title, part) for title, part in parts.items()), last])
