"""What `longcode plan --budget` prints."""

from __future__ import annotations

import json
from collections.abc import Sequence

from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.run.budget import Offer, spend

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
