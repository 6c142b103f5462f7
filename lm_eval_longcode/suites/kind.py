"""What a kind of task is, and the suite that it belongs to."""

import json
import math
import re
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from lm_eval_longcode.agent.episodes import AgentEpisode, Episode, LikelihoodEpisode
from lm_eval_longcode.agent.setup import Setup, Wording
from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS, WINDOWS, Anchor, Sample
from lm_eval_longcode.core.task_files import suite_defaults
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.grades import Gold, Grade
from lm_eval_longcode.scoring.replies import final_text

AnswerForm = Literal["names", "lines", "functions", "page", "probes"]
# What a question shows of its anchor. An outline is a signature and a docstring.
AnchorForm = Literal["nothing", "name", "variable", "description", "source", "outline"]
Script = Generator[str, str, None]  # an agent's baseline: it yields replies, and is sent the message that answers each
Baseline = Callable[[Sample, Setup], str | Script]


class ScoreUnit(NamedTuple):
    """How a number is shown, and which values it can have."""

    name: str  # as in "in percent"
    difference_name: str  # as in "3.1 points"
    symbol: str
    scale: float
    digits: int
    lowest: float  # before scaling
    highest: float

    def write(self, value: float, sign: str = "") -> str:
        if math.isnan(value):
            return "–"
        rounded = round(value * self.scale, self.digits) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        return f"{rounded:{sign}.{self.digits}f}"


PERCENT = ScoreUnit("percent", "points", "%", scale=100, digits=1, lowest=0, highest=1)
BITS = ScoreUnit("bits", "bits", "bits", scale=1, digits=2, lowest=-math.inf, highest=math.inf)


@dataclass(frozen=True, eq=False)
class Suite:
    """A benchmark: a group of kinds that have the same result keys."""

    name: str
    title: str
    main_key: str  # the result key of a sample's score: `score`, `f1` or `gain`
    other_keys: tuple[str, ...]
    wording: Wording
    budgets: Mapping[str, int] = field(default_factory=dict)  # its lengths, shortest first, with their reply budgets
    episode: type[Episode] = Episode
    unit: ScoreUnit = PERCENT  # of a sample's score
    metric_title: str = "F1"  # what a sentence calls that score
    extent_title: str = "effective length"  # what it calls the longest length that a model handles
    rebuilds: str = ""  # the published benchmark whose method its datasets follow, and whose scores are not theirs
    length_digits: int = 0  # of a key such as `score_008k`; 0 if its samples have no length
    lengths: tuple[str, ...] = ()  # these always have a column in a report; other lengths only when they were run
    has_language_keys: bool = False  # such as `f1_python`, for each language of the dataset
    has_official_data: bool = False  # then its package has a module `official`
    contexts: tuple[str, ...] = ("full", "none")  # the values of the option `context` that it has

    @property
    def default_dataset(self) -> str:
        return str(suite_defaults(self.name)["dataset"])

    @property
    def default_lengths(self) -> tuple[str, ...]:
        """It has none that is shorter than these."""
        return tuple(suite_defaults(self.name).get("lengths", DEFAULT_LENGTHS))

    @property
    def is_agent(self) -> bool:
        return issubclass(self.episode, AgentEpisode)

    def has_tools(self, context: str) -> bool:
        """Whether its samples are asked with tools, under this value of the option `context`."""
        return context == "tools" or (self.is_agent and context == "full")

    @property
    def has_replies(self) -> bool:
        """Whether a model answers it in text, and is not scored by the likelihood of given text."""
        return not issubclass(self.episode, LikelihoodEpisode)

    @property
    def has_lengths(self) -> bool:
        return self.length_digits > 0

    @property
    def possible_lengths(self) -> tuple[str, ...]:
        return tuple(length for length, window in WINDOWS.items() if window >= WINDOWS[self.default_lengths[0]])

    def chosen_lengths(self, asked: Sequence[str]) -> tuple[str, ...]:
        """Return the lengths that the option `lengths` means for this suite. It is empty if the user gave none."""
        possible = tuple(length for length in asked if length in self.possible_lengths)
        return possible or tuple(asked) or self.default_lengths


@dataclass(frozen=True, eq=False)
class Kind:
    name: str  # as in a sample's `kind`; its task is named `<suite>_<name>`
    suite: Suite
    title: str  # its heading in a report
    answer: AnswerForm
    format_reply: Callable[[Sequence[str]], str]  # writes items in the asked form; with the gold, the reference reply
    grader: Callable[[str, Gold], Grade]
    baselines: Mapping[str, Baseline] = field(default_factory=dict)  # besides `oracle` and `empty`
    tool_baselines: tuple[str, ...] = ()  # those of `baselines` that can play under `context=tools`
    # From a sample and a reply's final text, the reply's items that exist in the context or the tree.
    find_real_items: Callable[[Sample, str], list[str]] | None = None
    asks: str = ""  # one clause that tells a report's reader what the task is
    question: str = ""  # a template for `ask`; datasets hold the hash of its text, so it may not change
    shows: AnchorForm = "name"
    has_one_answer: bool = False
    has_depth: bool = True  # whether its gold has a position in the context
    direction: Literal["upstream", "downstream"] | None = None  # of a question about a call graph
    hops: int = 0

    def ask(self, anchor: Anchor, place: str = "above") -> str:
        """Return the question about an anchor. `place` tells where the code is."""
        text = self.question.format(
            function=f"{anchor.path}::{anchor.qualname}",
            qualname=anchor.qualname,
            path=anchor.path,
            parameter=anchor.variable,
            text=anchor.text,
            source=fenced(anchor.text),
            description=fenced(anchor.text, "text"),
            place=place,
        )
        return f"Question: {text}\n"

    def grade(self, reply: str | None, gold: Gold) -> Grade:
        if isinstance(gold.items, str) or isinstance(gold.neutral, str) or len(gold.items) == 0:
            raise LongcodeError(
                "`gold` must be a list of one or more strings, and `neutral` a list. Wrap a string in []."
            )
        return self.grader(final_text(reply or ""), gold)


T = TypeVar("T")
Steps = Generator[str, str, T]  # some turns of a `Script`, and what they found


class ToolCaller:
    """Calls tools through the text protocol, and keeps one turn for the answer."""

    def __init__(self, setup: Setup) -> None:
        assert setup.wording.agent is not None
        self._max_calls = setup.wording.agent.max_calls
        self.turns_left = setup.options.max_turns - 1 if setup.has_tools else 0

    def call(self, tool: str, arguments: Sequence[Mapping[str, object]], turns: int) -> Steps[list[str]]:
        """Call a tool with each of `arguments`, as far as `turns` go, and return the results."""
        results: list[str] = []
        possible = min(len(arguments), min(turns, self.turns_left) * self._max_calls)
        for start in range(0, possible, self._max_calls):
            calls = (json.dumps({"name": tool, "arguments": a}) for a in arguments[start : start + self._max_calls])
            answer = yield "".join(f"<tool_call>{call}</tool_call>" for call in calls)
            results += re.findall(r"<tool_result>\n(.*?)\n</tool_result>", answer, re.DOTALL)
            self.turns_left -= 1
        return results
