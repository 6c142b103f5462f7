"""What all adapters share: the window, the model's identity, the recorded facts and the end of reasoning."""

import abc
import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import likelihood
from lm_eval_longcode.backends.prompts import Prompter
from lm_eval_longcode.core.decoding import temperature_of
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.settings import BackendFacts
from lm_eval_longcode.scoring.replies import THOUGHT_START, opens_thought

log = logging.getLogger("lm_eval.longcode")
MIN_TOKEN_RATIO = 0.55  # few tokenizers need less than this share of our estimate for a prompt


class WaveSize(NamedTuple):
    """The most that a backend is given at once. It always gets one context or one episode."""

    tokens: int = 4_000_000
    requests: int = 512
    episodes: int = 64


def stop_or_warn(options: Options, fault: str, warn: Callable[[str], None]) -> None:
    if options.sanity_checks == "stop":
        raise LongcodeError(f"{fault} To go on regardless, set the option sanity_checks=warn.")
    warn(fault)


def derives_from(lm: Any, name: str) -> bool:
    """The harness's classes are known by name, since importing them would import torch and vLLM."""
    return any(cls.__name__ == name for cls in type(lm).__mro__)


class Backend(abc.ABC):
    wave_size = WaveSize()
    has_tools = False
    trained_window: int | None = None  # the positions that the model's own configuration gives it
    extended_window: int | None = None  # those that the user's RoPE scaling gives it, if they are more
    prompter: Prompter

    def __init__(self, lm: Any, arguments: Mapping[str, Any], seed: int) -> None:
        self.lm = lm
        self.arguments = arguments
        self.run_seed = seed
        self.think_end = getattr(lm, "think_end_token", None)
        self._warned: set[str] = set()

    @abc.abstractmethod
    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]: ...

    def _score(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Score each request's targets. No two requests have the same text."""
        raise NotImplementedError

    def _check_scoring(self) -> None:
        """Refuse if this backend cannot `_score`."""
        raise likelihood.refusal(f"{type(self.lm).__name__} does not give them")

    @abc.abstractmethod
    def _model_identity(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def sent_settings(self, decoding: Mapping[str, Any], refused: Mapping[str, str | None]) -> dict[str, Any]:
        """Return the decoding settings that the first draw is sent with, less the budget."""

    @functools.cached_property
    def window(self) -> int | None:
        length = getattr(self.lm, "max_length", None)
        return int(length) if length else None

    def cache_style(self, option: str) -> str | None:
        """Return whose way of marking shared text it uses, if any."""
        return None

    def identity(self) -> dict[str, Any]:
        """Return all that decides a reply besides the request. It holds no secret, and stored caches depend on it."""
        lm = self.lm
        tokenizer_name = getattr(getattr(lm, "tokenizer", None), "name_or_path", None)
        return {
            "class": type(lm).__name__,
            "template": [
                self.prompter.template,
                getattr(lm, "chat_template_args", None),
                getattr(lm, "enable_thinking", None),
            ],
            "tokenizer": [tokenizer_name, getattr(lm, "add_bos_token", None)],
            "think_end": self.think_end,
            **self._model_identity(),
        }

    @functools.cached_property
    def model_fingerprint(self) -> str | None:
        """A hash that tells two checkpoints of one name apart, where the backend can."""
        return None

    def recheck(self, request: Request, saved: Reply) -> Reply | None:
        """Return a cached reply as it holds now, or None if it must be asked for again."""
        return saved

    def keyed_decoding(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the settings as a cache key holds them: as given, and with whatever we send that they do not say."""
        temperature = temperature_of(decoding)
        return decoding if temperature == decoding.get("temperature", 0) else {**decoding, "temperature": temperature}

    def is_sampled(self, decoding: Mapping[str, Any], refused: Mapping[str, str | None]) -> bool:
        return self.sent_settings(decoding, refused).get("temperature") != 0

    def check_task(self, setup: Setup) -> None:
        """Refuse, before any request, what this backend cannot do."""
        (self.check if setup.has_replies else self.check_likelihood)(setup)

    def check(self, setup: Setup) -> None:
        """Refuse what it cannot do for a task that has replies."""
        temperature_of(setup.decoding)
        if setup.needs_native_tools and not self.has_tools:
            raise LongcodeError(
                f"{type(self.lm).__name__} cannot do tool_protocol=native. Use `text`, or serve the model and use "
                "local-chat-completions or openai-chat-completions."
            )
        if setup.options.prompt_cache_ttl == "1h" and self.cache_style(setup.options.prompt_cache) != "anthropic":
            raise LongcodeError("Only Claude's prompt cache takes prompt_cache_ttl=1h. Leave the option out.")
        self._check_any(setup)
        if setup.options.chat_template == "auto":
            self.prompter.check_format()
            if not self.prompter.template:
                self.warn("The model has no chat template, so prompts go as plain text.")

    def check_likelihood(self, setup: Setup) -> None:
        """Do the same for a task that is scored by likelihood."""
        self._check_scoring()
        if not setup.prompt_changes.is_empty or setup.options.layout != "shared":
            raise LongcodeError(
                "CodeReach's texts are plain files and have no prompt to change. Leave out `description`, "
                "`doc_to_text` and the option `layout`."
            )
        self._check_any(setup)

    def _check_any(self, setup: Setup) -> None:
        if fault := self.prompter.whitespace_fault():
            stop_or_warn(setup.options, fault, self.warn)

    @property
    def adds_special_tokens(self) -> bool:
        """Whether a text that is scored starts as in training, with the BOS token if the tokenizer adds one."""
        return self.arguments.get("add_bos_token") is not False

    def _tokenize(self, request: Request) -> likelihood.Reading:
        return likelihood.tokenize(request, self.lm.tokenizer, self.adds_special_tokens)

    def task_facts(self, setup: Setup, refused: Mapping[str, str | None]) -> BackendFacts:
        """Return what the results record of a task. Where likelihoods are scored, nothing is decoded."""
        if setup.has_replies:
            return self.facts(setup, refused)
        return self._model_facts() | {"chat_template_applied": False, "sampled": False, "sent": {}}

    def _model_facts(self) -> BackendFacts:
        return {
            "window": self.window,
            "trained_window": self.trained_window,
            "extended_window": self.extended_window,
            "model_fingerprint": self.model_fingerprint,
        }

    def facts(self, setup: Setup, refused: Mapping[str, str | None]) -> BackendFacts:
        """Return what the results record of a task whose replies were made without the `refused` fields."""
        sent = self.sent_settings(setup.decoding, refused)
        is_templated = setup.options.chat_template == "auto" and bool(self.prompter.template)
        return self._model_facts() | {
            "chat_template_applied": is_templated,
            "temperature": None if sent.get("temperature") is None else float(sent["temperature"]),
            "max_gen_toks": setup.budget,
            "sampled": self.is_sampled(setup.decoding, refused),
            "sent": sent,
            "seed": sent.get("seed"),
            "refused_fields": dict(refused),
            "enable_thinking": self.prompter.enable_thinking if is_templated else None,
            "prompt_cache_marks": None,
        }

    def cache_advice(self) -> str | None:
        """Return the likely reason why a prefix cache served little, or None if none was expected to."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free what was kept between requests."""

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        to_write, to_score = [], []
        for index, request in enumerate(requests):
            if not self.fits(request, MIN_TOKEN_RATIO * request.rough_tokens):
                yield index, too_long(request, f"about {request.rough_tokens}", self.window)
            elif request.targets:
                to_score.append(index)
            else:
                to_write.append(index)
        for position, reply in self._generate([requests[index] for index in to_write]):
            yield to_write[position], replace(reply, window=self.window)
        if to_score:
            for position, reply in likelihood.score_together([requests[index] for index in to_score], self._score):
                yield to_score[position], replace(reply, window=self.window)

    def fits(self, request: Request, tokens: float) -> bool:
        return not self.window or tokens + request.max_tokens <= self.window

    def separate_reasoning(self, reply: Reply, prompt_end: str = "") -> Reply:
        """Apply `think_end_token`, and mark reasoning whose start the reply does not show."""
        if isinstance(self.think_end, str) and self.think_end:
            reasoning, end, answer = reply.text.rpartition(self.think_end)
            if end:
                return replace(reply, text=answer.lstrip(), reasoning=reply.reasoning + reasoning)
            # The harness would pass reasoning that the budget cut off as the answer.
            has_hidden_start = reply.finish_reason == "length" and not reply.reasoning
        else:
            has_hidden_start = not self.think_end and opens_thought(prompt_end)
        if has_hidden_start and not reply.text.lstrip().startswith(THOUGHT_START):
            return replace(reply, text=THOUGHT_START + reply.text)
        return reply

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)
