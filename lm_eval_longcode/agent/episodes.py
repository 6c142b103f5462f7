"""One sample's conversation. The runner sends `request` and calls `receive`, until `request` is None."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lm_eval_longcode.agent.exchange import Message, Reply, Request
from lm_eval_longcode.agent.protocols import PROTOCOLS
from lm_eval_longcode.agent.tools import Toolbox
from lm_eval_longcode.data.sample import Sample
from lm_eval_longcode.errors import SampleError
from lm_eval_longcode.options import Options
from lm_eval_longcode.prompts import graphcode, longcodeu
from lm_eval_longcode.records import Record
from lm_eval_longcode.scoring.names import has_answer
from lm_eval_longcode.scoring.replies import final_text
from lm_eval_longcode.tasks import GRAPHCODE_KINDS

_LAST_TURN_TOKENS = 96  # room for the sentence that asks for the answer


@dataclass(frozen=True)
class Setup:
    """How one task is run."""

    options: Options = field(default_factory=Options)
    official: bool = False
    system: str | None = None
    budget: int | None = None  # replaces each sample's own
    decoding: Mapping[str, Any] = field(default_factory=dict)


def start(sample: Sample, setup: Setup) -> Episode:
    return (AgentEpisode if sample.entry.kind in GRAPHCODE_KINDS else Episode)(sample, setup)


class Episode:
    """One question and one reply."""

    def __init__(self, sample: Sample, setup: Setup) -> None:
        self.record = Record.of_sample(sample, setup.official)
        self.record.max_gen_toks = setup.budget or sample.entry.max_gen_toks
        self._setup = setup
        self._messages: list[Message] = [{"role": "system", "content": setup.system}] if setup.system else []
        self.request: Request | None = self._first_request(sample)

    def _first_request(self, sample: Sample) -> Request:
        entry = sample.entry
        if self._setup.options.context == "none":
            if not sample.context:
                raise SampleError("The prompt's layout is unknown, so its context cannot be taken out.")
            prompt = sample.preamble + longcodeu.no_context(entry.repo) + sample.question
            return self._ask([*self._messages, {"role": "user", "content": prompt}])
        shared: dict[str, Any] = {
            "group": entry.context_id,
            "unshared": len(sample.question),
            "known_tokens": entry.prompt_tokens,
        }
        return self._ask([*self._messages, {"role": "user", "content": sample.prompt}], **shared)

    def _ask(self, messages: list[Message], less: int = 0, **more: Any) -> Request:
        templated = self._setup.options.chat_template != "off"
        return Request(messages, max(1, self.record.max_gen_toks - less), self._setup.decoding, templated, **more)

    def receive(self, reply: Reply) -> None:
        record, self.request = self.record, None
        record.usage = dict(Counter(record.usage) + Counter(reply.usage))
        record.reply, record.finish_reason = reply.text, reply.finish_reason
        record.cut_off += reply.finish_reason == "length"
        if reply.failure:
            record.status, record.detail = reply.failure, reply.detail


class AgentEpisode(Episode):
    """The tool loop."""

    def _first_request(self, sample: Sample) -> Request:
        options = self._setup.options
        self._protocol, self._toolbox = PROTOCOLS[options.tool_protocol], Toolbox(sample.files)
        self._schemas, self._turns_left = self._protocol.schemas, options.max_turns
        self._squeezes = 0
        if options.context == "none":
            prompt, self._schemas, self._turns_left = graphcode.NO_TOOLS + sample.question, None, 1
        else:
            prompt = graphcode.manual(options.tool_protocol, options.max_turns) + sample.question
            prompt += f"\n{graphcode.LAST_TURN}" * (options.max_turns == 1)
        self._messages.append({"role": "user", "content": prompt})
        self.record.turns, self.record.transcript = 0, [dict(message) for message in self._messages]
        return self._ask(list(self._messages), tools=self._schemas)

    def receive(self, reply: Reply) -> None:
        record = self.record
        if reply.failure == "too_long" and record.turns:
            self._squeeze()
            return
        super().receive(reply)
        if reply.failure:
            return
        record.turns, self._turns_left = (record.turns or 0) + 1, self._turns_left - 1
        text = final_text(reply.text)
        turn = self._protocol.read(text, reply.tool_calls)
        record.transcript.append(turn.message | ({"raw": reply.text} if reply.text != turn.message["content"] else {}))
        if not self._turns_left or (not turn.calls and has_answer(text)):
            return
        record.recovered_calls += turn.recovered
        results = [self._toolbox.run(call) for call in turn.calls]
        notes = [turn.note] if turn.calls else [graphcode.REMINDER]
        notes += [graphcode.LAST_TURN] * (self._turns_left == 1)
        answers = self._protocol.answer(turn.calls, results, "\n\n".join(filter(None, notes)))
        self._messages += [turn.message, *answers]
        record.transcript += answers
        record.reply, record.files_opened = "", list(self._toolbox.opened)
        self.request = self._ask(list(self._messages), tools=self._schemas)

    def _squeeze(self) -> None:
        """The history has filled the window: ask for the answer, with ever fewer of the newest turns."""
        replies = [n for n, message in enumerate(self._messages) if message["role"] == "assistant"]
        self._squeezes, self._turns_left = self._squeezes + 1, 1
        self.record.detail = "The history filled the window, so the answer was asked for early."
        if self._squeezes > len(replies):
            self.request = None
            return
        *kept, last = self._messages[: replies[-self._squeezes]]
        ask: Message = {"role": "user", "content": f"{graphcode.WINDOW_FULL} {graphcode.LAST_TURN}"}
        if self._squeezes == 1:
            self.record.transcript.append(ask)
        # Some templates refuse two user messages in a row.
        ending = (
            [last, ask] if last["role"] == "tool" else [ask | {"content": f"{last['content']}\n\n{ask['content']}"}]
        )
        self.request = self._ask(kept + ending, _LAST_TURN_TOKENS, tools=self._schemas)
