"""One sample's conversation. The runner sends `request` and calls `receive`, until `request` is None."""

from collections.abc import Sequence
from dataclasses import replace

from lm_eval_longcode.agent.protocols import PROTOCOLS, Turn
from lm_eval_longcode.agent.setup import PromptParts, Setup, make_prompt
from lm_eval_longcode.agent.tools import ALL_TOOLS, Call
from lm_eval_longcode.core.exchange import Message, Reply, Request, TargetScore
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.record import ProbeRecord, Record
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.errors import SampleError
from lm_eval_longcode.scoring.names import answer_mentions, has_tagged_answer, holds_answer
from lm_eval_longcode.scoring.replies import final_text

LOOP_VERSION = 2  # raise it whenever the same replies may lead to other turns, or to another answer

_REMINDER = "Your reply had neither a tool call nor an answer. Call a tool, or answer as {form}."
_LAST_TURN = "This is your last reply, and no tool will run. Give your answer now, as {form}."
_WINDOW_FULL = "The conversation is too long to go on."
_LAST_TURN_TOKENS = 96  # room for the sentence that asks for the answer


class Episode:
    """One question and one reply."""

    def __init__(self, sample: Sample, setup: Setup, draw: int = 0) -> None:
        self.sample, self._setup, self._draw = sample, setup, draw
        self.record = Record.of_sample(sample, setup.official)
        self.record.max_gen_toks = setup.budget or sample.entry.max_gen_toks
        self.record.evidence_recall = sample.evidence_recall
        self._messages: list[Message] = []
        if setup.system:
            self._messages.append({"role": "system", "content": setup.system})
        self.request: Request | None = self._first_request()

    @property
    def turns_left(self) -> int:
        """The most replies that it may still need."""
        return int(self.request is not None)

    def _first_request(self) -> Request:
        sample, entry = self.sample, self.sample.entry
        way = self._setup.options.context
        if way == "none" and not sample.context:
            raise SampleError("The prompt's layout is unknown, so its context cannot be taken out.")
        prompt = self._make_prompt(self._setup.wording.no_context(entry.repo) if way == "none" else sample.context)
        request = self._make_request([*self._messages, {"role": "user", "content": prompt}])
        return self._with_sharing(request, prompt) if way == "full" else request

    def _make_prompt(self, context: str) -> str:
        parts = PromptParts(self.sample.preamble, context, self.sample.question)
        prompt = make_prompt(self.sample.entry, parts, self._setup.options.layout, self._setup.prompt_changes)
        if not self._setup.prompt_changes.is_empty:
            self.record.keep_prompt(prompt, self.sample.context)
        return prompt

    def _with_sharing(self, request: Request, prompt: str) -> Request:
        """Say which other requests begin with the same text, and about how many tokens this one has."""
        sample, entry = self.sample, self.sample.entry
        if self._setup.options.layout == "shared" and self._setup.prompt_changes.is_empty:
            return replace(
                request, group=entry.context_id, unshared=len(sample.question), known_tokens=entry.prompt_tokens
            )
        start = prompt.find(sample.context)
        if start < 0:  # The user's template changed the context, so nothing is known of it.
            return request
        tokens = entry.prompt_tokens * len(prompt) // len(sample.prompt) if entry.prompt_tokens else None
        request = replace(request, unshared=len(prompt) - start - len(sample.context), known_tokens=tokens)
        if self._setup.options.layout == "paper":
            return request
        return replace(request, group=f"{entry.context_id}/{text_hash(prompt[:start])}")

    def _make_request(self, messages: list[Message]) -> Request:
        templated = self._setup.options.chat_template != "off"
        return Request(messages, self.record.max_gen_toks, self._setup.decoding, templated, draw=self._draw)

    def receive(self, reply: Reply) -> None:
        self.request = None
        self.record.add_reply(reply)


class AgentEpisode(Episode):
    """The tool loop. It ends at an answer in tags, or after the last turn, in which no tool may be called."""

    @property
    def turns_left(self) -> int:
        return self._turns_left if self.request else 0

    def _first_request(self) -> Request:
        sample, options, rules = self.sample, self._setup.options, self._setup.wording.agent
        assert rules is not None, "the release gives this suite no tools"
        self._rules, self._toolbox = rules, rules.open_toolbox(sample.files)
        self._protocol = PROTOCOLS[options.tool_protocol](rules)
        self._last_turn = _LAST_TURN.format(form=rules.answer_form)
        self._dropped_turns = 0
        self._calls: set[str] = set()  # all that were made
        self._pauses: set[str] = set()  # the replies that had neither a call nor an answer in tags
        self._was_idle = False  # whether the turn before the current one had no new call
        if self._setup.has_tools:
            self._turns_left, self.record.tool_calls = options.max_turns, 0
            prompt = self._make_prompt(rules.manual(options.tool_protocol, options.max_turns))
            if options.max_turns == 1:
                prompt += f"\n{self._last_turn}"
        else:
            self._turns_left = 1
            prompt = self._make_prompt(self._setup.wording.no_context(sample.entry.repo))
        self._messages.append({"role": "user", "content": prompt})
        self.record.turns, self.record.transcript = 0, list(self._messages)
        return self._make_request(list(self._messages))

    def _make_request(self, messages: list[Message]) -> Request:
        schemas = self._protocol.schemas if self._setup.has_tools else None
        return replace(super()._make_request(messages), tools=schemas, must_answer=self._turns_left == 1)

    def receive(self, reply: Reply) -> None:
        record = self.record
        if reply.failure == "too_long" and record.turns:
            self._ask_for_answer_early()
            return
        super().receive(reply)
        if reply.failure:
            return
        record.turns = (record.turns or 0) + 1
        self._turns_left -= 1
        text = final_text(reply.text)
        turn = self._protocol.read(text, reply)
        logged = turn.message.copy()
        if reply.text != turn.message["content"]:
            logged["raw"] = reply.text
        record.transcript.append(logged)
        is_repeat = text in self._pauses and holds_answer(text, _given_names(record))
        if (not turn.calls and (is_repeat or has_tagged_answer(text))) or not self._turns_left:
            record.reply = final_reply(record)
            return
        if self._has_stopped_exploring(turn, text):
            self._turns_left = 1
        self._ask_again(turn, text)

    def _has_stopped_exploring(self, turn: Turn, text: str) -> bool:
        """A model may pause to think aloud. It has stopped at a second idle turn in a row, or a pause like the last."""
        if turn.calls:
            return self._was_idle and self._is_idle(turn)
        answers_again = bool(self._pauses) and holds_answer(text, _given_names(self.record))
        return self._was_idle or text in self._pauses or answers_again

    def _is_idle(self, turn: Turn) -> bool:
        return self._calls.issuperset(map(_spelled, turn.calls))

    def _ask_again(self, turn: Turn, text: str) -> None:
        """Answer the turn with its calls' results, or with a reminder, and ask for the next one."""
        record = self.record
        results = [self._toolbox.run(call) for call in turn.calls]
        self._was_idle = self._is_idle(turn)
        self._calls.update(map(_spelled, turn.calls))
        notes = [turn.note]
        if not turn.calls:
            self._pauses.add(text)
        if self._turns_left == 1:
            notes.append(self._last_turn)
        elif not turn.calls:
            notes.append(_REMINDER.format(form=self._rules.answer_form))
        answers = self._protocol.answer(turn.calls, results, "\n\n".join(filter(None, notes)))
        self._messages += [turn.message, *answers]
        record.transcript += answers
        record.recovered_calls += turn.recovered
        record.tool_calls = (record.tool_calls or 0) + sum(not call.error for call in turn.calls)
        record.reply, record.files_opened = "", list(self._toolbox.opened)
        self.request = self._make_request(list(self._messages))

    def _ask_for_answer_early(self) -> None:
        """The history has filled the window: ask for the answer, with ever fewer of the newest turns."""
        reply_positions = [n for n, message in enumerate(self._messages) if message["role"] == "assistant"]
        self._dropped_turns += 1
        self._turns_left = 1
        self.record.window_full = True
        self.record.detail = "The history filled the window, so the answer was asked for early."
        if self._dropped_turns > len(reply_positions):
            self.request, self.record.reply = None, final_reply(self.record)
            return
        question = f"{_WINDOW_FULL} {self._last_turn}"
        if self._dropped_turns == 1:
            self.record.transcript.append({"role": "user", "content": question})
        messages = self._messages[: reply_positions[-self._dropped_turns]]
        if messages[-1]["role"] == "user":  # Some templates refuse two user messages in a row.
            question = f"{messages.pop()['content']}\n\n{question}"
        request = self._make_request([*messages, {"role": "user", "content": question}])
        self.request = replace(request, max_tokens=max(1, request.max_tokens - _LAST_TURN_TOKENS))


def _spelled(call: Call) -> str:
    return repr((call.name, call.arguments))


def _given_names(record: Record) -> list[str]:
    """Return the names that the first message gives, so that a reply does not answer by naming them."""
    return [(record.anchor_name or "").lstrip("#"), *(tool.name for tool in ALL_TOOLS)]


def final_reply(record: Record) -> str:
    """Return the reply of a finished episode that counts: the last that holds an answer, at whichever turn.

    If none does, it is the record's own, unless that came with a call and could be taken for an answer.
    """
    given = _given_names(record)
    replies = [
        (message.get("raw", message["content"]) or "", "tool_calls" in message or "<tool_call>" in message["content"])
        for message in reversed(record.transcript)
        if message["role"] == "assistant"
    ]
    for reply, has_call in replies:
        if holds_answer(final_text(reply), given, has_call):
            return reply
    for reply, has_call in replies:  # A list that is empty, or has only given names, is the last choice.
        if not has_call and answer_mentions(final_text(reply), given) is not None:
            return reply
    ends_in_call = bool(replies) and replies[0][1]
    return "" if ends_in_call and answer_mentions(final_text(record.reply)) is not None else record.reply


class LikelihoodEpisode(Episode):
    """The likelihood of a sample's probes, after its context and then after the twin."""

    @property
    def turns_left(self) -> int:
        needs_twin = not self._true_scores and self._setup.options.context != "none"
        return 1 + needs_twin if self.request else 0

    def _first_request(self) -> Request:
        self._true_scores: Sequence[TargetScore] = ()
        self.record.question = ""  # It holds other samples' probes too. `record.probes` has this one's.
        if self._setup.options.context == "none":
            return self._request(self._setup.wording.no_context(self.sample.entry.repo), None)
        return self._request(self.sample.context, self.sample.entry.prompt_tokens)

    def _request(self, context: str, tokens: int | None) -> Request:
        sample = self.sample
        text = sample.preamble + context
        return Request(
            [*self._messages, {"role": "user", "content": text}],
            max_tokens=1,  # vLLM scores a prompt only on the way to a token. So the same samples fit everywhere.
            templated=False,
            unshared=len(text) + len(sample.question),  # No prefix cache can serve the twin from the context.
            known_tokens=tokens,
            continuation=sample.question,
            targets=tuple((probe.start, probe.end) for probe in sample.probes),
        )

    def receive(self, reply: Reply) -> None:
        super().receive(reply)
        if reply.failure:
            return
        if self._true_scores:
            self._record_probes(self._true_scores, reply.targets)
        elif self._setup.options.context == "none":  # Without the definitions, a text is its own twin.
            self._record_probes(reply.targets, reply.targets)
        else:
            self._true_scores = reply.targets
            self.request = self._request(self.sample.twin, self.sample.entry.prompt_tokens)

    def _record_probes(self, true_scores: Sequence[TargetScore], twin_scores: Sequence[TargetScore]) -> None:
        self.record.probes = [
            ProbeRecord(
                name=probe.name,
                lead=probe.lead,
                target=self.sample.question[probe.start : probe.end],
                definition=probe.definition,
                distance=probe.distance,
                bits=true["bits"],
                twin_bits=twin["bits"],
                bytes=true["bytes"],
                is_greedy=true["is_greedy"],
            )
            for probe, true, twin in zip(self.sample.probes, true_scores, twin_scores, strict=True)
        ]
