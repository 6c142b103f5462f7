"""The account of one sample in a run, as it is logged under `doc`. docs/results.md describes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypedDict, get_args

from lm_eval_longcode.core.exchange import Reply, TruncationCheck
from lm_eval_longcode.core.sample import Entry, Sample

RECORD_VERSION = 4
MAX_QUESTION = 12_000  # characters that are logged

Status = Literal["ok", "unparsed", "too_long", "error"]
STATUSES: tuple[Status, ...] = get_args(Status)
SCORED: tuple[Status, ...] = ("ok", "unparsed")


class ProbeRecord(TypedDict):
    name: str
    lead: str
    target: str
    definition: str
    distance: int  # tokens, by the dataset's tokenizer
    bits: float
    twin_bits: float
    bytes: int  # of the tokens that were scored
    is_greedy: bool  # greedy decoding gives the whole target


@dataclass
class Record:
    id: str
    kind: str
    repo: str
    language: str
    context_id: str
    max_gen_toks: int
    length: str | None = None
    prompt_tokens: int | None = None
    depth: float | None = None
    question_id: str | None = None
    official: bool = False
    question: str = ""  # what follows the context
    prompt_frame: list[str] | None = None  # of a prompt that the user's YAML changed: its text around the context
    anchor_name: str | None = None
    gold: list[str] = field(default_factory=list)
    neutral: list[str] = field(default_factory=list)
    hops: list[list[str]] = field(default_factory=list)  # an agent's gold, hop by hop
    gold_files: list[str] = field(default_factory=list)  # the files of the tree that define an agent's gold

    status: Status = "ok"
    detail: str = ""  # why the status is too_long or error
    reply: str = ""  # an agent's last reply; empty if it did not answer
    finish_reason: str | None = None  # "length" if the budget cut the reply off
    cut_off: int = 0  # how many replies the budget cut off
    usage: dict[str, int] = field(default_factory=dict)
    reasoning: str = ""  # of the last reply, where the backend returned it apart from the text
    filtered: bool = False  # the provider's content filter is why the status is error
    served_models: list[str] = field(default_factory=list)  # the names that the server gave its replies
    truncation_check: TruncationCheck | None = None  # None without a model
    past_trained_window: bool = False  # a prompt and its reply had more tokens than the model has positions
    turns: int | None = None
    transcript: list[Mapping[str, Any]] = field(default_factory=list)  # an agent's `Message`s, with providers' fields
    files_opened: list[str] = field(default_factory=list)
    recovered_calls: int = 0
    tool_calls: int | None = None  # how many ran; None without tools
    window_full: bool = False  # the history filled the window, so the episode was cut short
    evidence_recall: float | None = None  # with `context=retrieved`, the share of its evidence that was shown
    probes: list[ProbeRecord] = field(default_factory=list)  # of a sample that is scored by likelihood

    edited_reply: str | None = None  # what the user's own filters made of the reply; it is scored in its place
    user_scores: dict[str, float] = field(default_factory=dict)  # by the user's own metrics; they are laid over ours
    parsed: list[str] = field(default_factory=list)
    real_items: list[str] | None = None  # the reply's names or lines that exist in the context; None if unknown
    scores: dict[str, float] = field(default_factory=dict)  # empty until judged, and if not scored
    draw_scores: list[float] = field(default_factory=list)  # with `repeats`, the score of each draw
    other_draws: list[Record] = field(default_factory=list)  # with `repeats`, the draws after this first one
    symptoms: list[str] | None = None  # in a shared file, the codes of what was found in the reply that it lacks
    scorer_version: int = 1
    record_version: int = RECORD_VERSION

    @classmethod
    def of_error(cls, entry: Entry, official: bool, error: Exception) -> Record:
        return cls(**asdict(entry), official=official, status="error", detail=str(error))

    @classmethod
    def of_sample(cls, sample: Sample, official: bool = False) -> Record:
        return cls(
            **asdict(sample.entry),
            official=official,
            question=sample.question.strip()[-MAX_QUESTION:],
            anchor_name=sample.anchor.name,
            gold=list(sample.gold),
            neutral=list(sample.neutral),
            hops=[list(hop.names) for hop in sample.hops if hop.names],
            gold_files=sorted({path for hop in sample.hops for path in hop.files}),
        )

    def keep_prompt(self, prompt: str, context: str) -> None:
        """Log a changed prompt without its context, so that it can be shown again without the user's code."""
        frame = prompt.split(context) if context else [prompt]
        self.prompt_frame = frame if sum(map(len, frame)) <= 2 * MAX_QUESTION else None

    def add_reply(self, reply: Reply) -> None:
        """Take in what the backend returned for one turn."""
        self.usage = dict(Counter(self.usage) + Counter(reply.usage))
        self.reply, self.finish_reason = reply.text, reply.finish_reason
        self.reasoning, self.filtered = reply.reasoning, reply.filtered
        if reply.model and reply.model not in self.served_models:
            self.served_models.append(reply.model)
        if reply.finish_reason == "length":
            self.cut_off += 1
        if reply.failure:
            self.status, self.detail = reply.failure, reply.detail


def all_draws(records: Iterable[Record]) -> list[Record]:
    """Return each record, followed by its other draws."""
    return [draw for record in records for draw in (record, *record.other_draws)]
