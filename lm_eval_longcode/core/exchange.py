"""What an episode asks of a backend, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.tokens import MAX_CHARACTERS_PER_TOKEN

Role = Literal["system", "user", "assistant", "tool"]
FailureStatus = Literal["too_long", "error"]
# How a prompt is known to be whole: we counted its tokens, the server's count of them passed our checks, or it is not.
TruncationCheck = Literal["tokens", "usage", "none"]


class _RoleAndContent(TypedDict):
    role: Role
    content: str | None


class Message(_RoleAndContent, total=False):
    """A chat message in the OpenAI style."""

    tool_calls: list[dict[str, Any]]
    tool_call_id: str
    raw: str  # only in a logged transcript: what the model wrote, where the history holds less


class _CallFields(TypedDict):
    id: str | None
    name: Any
    arguments: Any


class NativeCall(_CallFields, total=False):
    """A tool call from an API's own field. The model wrote its name and arguments, so they may be anything."""

    replay: dict[str, Any]  # the provider's own fields on the call, which it wants back in the history


class TargetScore(TypedDict):
    """How likely a model finds the tokens that overlap a target."""

    bits: float
    bytes: int  # of those tokens
    is_greedy: bool  # each of them is the likeliest at its place


@dataclass(frozen=True)
class Request:
    """It asks for text; or, if it has `targets`, for their likelihood in `messages` followed by `continuation`."""

    messages: list[Message]
    max_tokens: int
    decoding: Mapping[str, Any] = field(default_factory=dict)  # the harness's generation kwargs, less the budget
    templated: bool = True
    tools: list[dict[str, Any]] | None = None
    must_answer: bool = False  # the last turn of an episode: `tools` only explain the history, and none may be called
    group: str | None = None  # requests of one group begin with the same long text
    unshared: int = 0  # characters at the end of the last message that are this request's own
    known_tokens: int | None = None  # by the dataset's tokenizer
    draw: int = 0  # which of a sample's `repeats` this is; each must be sampled and cached apart
    continues: bool = False  # the next request of its episode may begin with these messages
    options: Options = field(default_factory=Options)  # its task's
    continuation: str = ""
    targets: tuple[tuple[int, int], ...] = ()  # the start and end of each, in `continuation`

    @property
    def characters(self) -> int:
        return sum(len(message["content"] or "") for message in self.messages) + len(self.continuation)

    @property
    def rough_tokens(self) -> int:
        """The prompt's tokens if the dataset counted them, or else a low estimate."""
        return self.known_tokens or self.characters // MAX_CHARACTERS_PER_TOKEN

    @property
    def prefix(self) -> str | None:
        """A name for the text that it shares with its context's other questions, or its episode's other turns."""
        if self.group or not self.continues:
            return self.group
        task = next(message["content"] for message in self.messages if message["role"] == "user")
        return f"{text_hash(task or '')}/{self.draw}"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    finish_reason: str | None = None
    # `prompt_tokens`, of which `cached_tokens` were read from a cache and `cache_write_tokens` were written to one,
    # and `completion_tokens`, of which `reasoning_tokens`. A count that the backend does not give is missing or 0.
    usage: dict[str, int] = field(default_factory=dict)
    tool_calls: list[NativeCall] = field(default_factory=list)
    failure: FailureStatus | None = None  # `text` is then empty, unless it answers a prompt that was cut
    detail: str = ""
    window: int | None = None  # the window that was known when it was made
    replay: dict[str, Any] = field(default_factory=dict)  # the provider's own fields on the message, wanted back
    malformed_call: bool = False  # the server could not read the model's tool call; that costs a turn
    reasoning: str = ""  # what the backend returned apart from the text
    filtered: bool = False  # the provider's content filter caused the failure
    model: str | None = None  # as the server names it
    sent_tokens: int | None = None  # the prompt's tokens, where we counted them with the model's tokenizer
    refused: dict[str, str | None] = field(default_factory=dict)  # request fields, and what was sent in their place
    prompt_was_cut: bool = False  # the server cut the prompt without saying so, which makes the reply `too_long`
    truncation_check: TruncationCheck | None = None  # of an API's reply
    fingerprint: dict[str, Any] | None = None  # what a trial request showed of the model behind a server's address
    targets: list[TargetScore] = field(default_factory=list)  # one for each of the request's
    cost: float = 0.0  # in this run: a backend enters that of the trials which judged it, and its job adds its own
    from_cache: bool = False


def too_long(request: Request, tokens: object, window: int | None) -> Reply:
    detail = f"{tokens} prompt tokens and a budget of {request.max_tokens} exceed the window of {window}."
    return Reply(failure="too_long", detail=detail, window=window)
