"""What tokens cost, and the cap on what a run may spend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.options import PRICE_OPTIONS, Options
from lm_eval_longcode.core.tokens import CHARACTERS_PER_TOKEN
from lm_eval_longcode.errors import LongcodeError

# The defaults, as multiples of the price of plain input. They are Anthropic's, and those of GPT-5.6 and later.
WRITE_PRICES = {"5m": 1.25, "1h": 2.0}
READ_PRICE = 0.1
REPLY_PRICE = 5
# The defaults for a long prompt, as multiples of the usual prices.
LONG_PROMPT_PRICE = 2
LONG_REPLY_PRICE = 1.5
MIN_CACHED_TOKENS = 1024  # of a prefix, at Anthropic and at OpenAI


class Lines(NamedTuple):
    """A number for each line of a bill: one request's tokens, or the price of a million."""

    plain: float = 0  # prompt tokens that no cache touches
    cache_write: float = 0
    cache_read: float = 0
    reply: float = 0

    @property
    def prompt(self) -> float:
        return self.plain + self.cache_write + self.cache_read


PROMPT_LINES = ("plain", "cache_write", "cache_read")
Bill = Mapping[Lines, float]  # the tokens of each size of request, and how many such requests there are


def tokens_on(bill: Bill, lines: Collection[str] = Lines._fields) -> float:
    return float(sum(number * getattr(tokens, line) for tokens, number in bill.items() for line in lines))


class Prices(NamedTuple):
    usual: Lines
    long: Lines  # of a whole request whose prompt has more than `long_above` tokens
    long_above: int | None

    @classmethod
    def of(cls, options: Options) -> Prices | None:
        """Return the prices that the options give, with the defaults filled in. None without a `price`."""
        price = options.price
        if price is None:
            for name in (*PRICE_OPTIONS, "long_above", "max_cost"):
                if getattr(options, name) is not None:
                    raise LongcodeError(f"`{name}` needs `price` (--price) too: that of a million prompt tokens.")
            return None
        if options.long_above is None and (options.long_price, options.long_output_price) != (None, None):
            raise LongcodeError("A long prompt's price needs `long_above` (--long-above): where it starts, in tokens.")

        def given_or(given: float | None, default: float) -> float:
            return default if given is None else given

        usual = Lines(
            plain=price,
            cache_write=given_or(options.cache_write_price, WRITE_PRICES[options.prompt_cache_ttl] * price),
            cache_read=given_or(options.cached_price, READ_PRICE * price),
            reply=given_or(options.output_price, REPLY_PRICE * price),
        )
        long_price = given_or(options.long_price, LONG_PROMPT_PRICE * price)
        factor = long_price / price if price else 0
        long_reply = given_or(options.long_output_price, LONG_REPLY_PRICE * usual.reply)
        long = Lines(long_price, factor * usual.cache_write, factor * usual.cache_read, long_reply)
        return cls(usual, long, options.long_above)

    def cost(self, bill: Bill, lines: Collection[str] = Lines._fields) -> float:
        """Return the cost of a bill, or of some of its lines."""
        total = 0.0
        for tokens, number in bill.items():
            rates = self.long if self.long_above and tokens.prompt > self.long_above else self.usual
            total += number * sum(getattr(tokens, line) * getattr(rates, line) for line in lines)
        return total / 1e6


def cost_of(request: Request, reply: Reply) -> float:
    """Return what a reply cost, a filtered one too. If the server gave no counts, they are estimated."""
    prices = Prices.of(request.options)
    usage = Counter(reply.usage)
    if prices and usage["prompt_tokens"]:
        written, read = usage["cache_write_tokens"], usage["cached_tokens"]
        return prices.cost(
            {Lines(usage["prompt_tokens"] - written - read, written, read, usage["completion_tokens"]): 1}
        )
    # Targets without counts were scored in another request's pass.
    if prices is None or reply.targets or (reply.failure and not reply.filtered):
        return 0.0
    replied = len(reply.text + reply.reasoning) // CHARACTERS_PER_TOKEN
    replied = request.max_tokens if reply.finish_reason == "length" else replied
    return prices.cost({Lines(plain=_estimated_tokens(request), reply=replied): 1})


def _estimated_tokens(request: Request) -> int:
    return max(request.rough_tokens, request.characters // CHARACTERS_PER_TOKEN)


class SpendingCap:
    """Lets a request go only if the bill stays within `max_cost`, even if no cache serves it or those in flight."""

    def __init__(self) -> None:
        self._spent = 0.0
        self._tokens_per_estimate = 1.0  # the most by which the server's tokenizer has exceeded our estimate

    def add(self, request: Request, reply: Reply) -> None:
        self._spent += cost_of(request, reply)
        ratio = reply.usage.get("prompt_tokens", 0) / max(1, _estimated_tokens(request))
        self._tokens_per_estimate = max(self._tokens_per_estimate, ratio)

    def allows(self, request: Request, in_flight: Iterable[Request]) -> bool:
        """Return whether the request may go now. Raise if it may not, and no reply can change that."""
        cap = request.options.max_cost
        if cap is None:
            return True
        reserved = [self._highest_cost(other) for other in in_flight]
        if self._spent + sum(reserved) + self._highest_cost(request) <= cap:
            return True
        if reserved:
            return False
        raise LongcodeError(
            f"The run stops at max_cost={cap:g}: it has spent {self._spent:.2f}, and the next request could cost "
            f"{self._highest_cost(request):.2f}. With the same --use_cache, a rerun goes on from here, and may spend "
            "max_cost again."
        )

    def _highest_cost(self, request: Request) -> float:
        prices = Prices.of(request.options)
        tokens = self._tokens_per_estimate * _estimated_tokens(request)
        ways = (Lines(plain=tokens, reply=request.max_tokens), Lines(cache_write=tokens, reply=request.max_tokens))
        return max(prices.cost({way: 1}) for way in ways) if prices else 0.0
