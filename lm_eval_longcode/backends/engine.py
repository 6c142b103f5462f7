"""What the backends that run a model in this process share, and the adapter for those that we do not know."""

import abc
import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval.api.instance import Instance
from lm_eval.api.model import CacheHook

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import identity
from lm_eval_longcode.backends.base import Backend
from lm_eval_longcode.backends.likelihood import Reading
from lm_eval_longcode.backends.prompts import PROMPT_END, LocalPrompter, Prompt, own_text, template_arguments
from lm_eval_longcode.core.decoding import DEFAULT_SEED, draw_seed, mix, temperature_of
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.replies import reasoning_of

TEMPLATE_TOKENS = 48  # at most, that a chat template puts after the last message


def _positions(config: Any, unscaled: int | None = None) -> tuple[int | None, int]:
    """Return the positions that a `transformers` configuration names, and those that its RoPE scaling covers."""
    config = getattr(config, "text_config", None) or config
    names = ("n_positions", "max_position_embeddings", "n_ctx")
    named = next(filter(None, (getattr(config, name, None) for name in names)), None)
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    rope = rope.get("full_attention", rope)  # Some models have settings for each type of layer.
    if rope.get("rope_type", rope.get("type")) not in ("yarn", "linear", "dynamic"):
        return named, 0
    return named, int((rope.get("original_max_position_embeddings") or unscaled or 0) * (rope.get("factor") or 1))


class Item(NamedTuple):
    """A request in a batch."""

    position: int
    request: Request
    text: str
    ids: list[int]
    shared: int = 0  # how many of the tokens later requests are sure to begin with


class Engine(Backend):
    """The harness cuts an over-long prompt from the left, so none is ever handed to it."""

    batch_size: float = 1
    first_batch_size = 16  # so that a doomed run shows early
    model_seed = DEFAULT_SEED
    prompter: LocalPrompter

    def __init__(self, lm: Any, arguments: Mapping[str, Any], seed: int, config: Any = None) -> None:
        """`config` is the model's configuration with the user's overrides."""
        super().__init__(lm, arguments, seed)
        self.prompter = self._make_prompter()
        self._has_run = False
        published = getattr(lm, "_config", None)  # as the model's files have it
        named, scaled = _positions(published)
        if named:
            self.trained_window = trained = max(named, scaled)
            _, extended = _positions(config, trained)
            if extended > trained and extended != _positions(published, trained)[1]:
                self.extended_window = extended

    @abc.abstractmethod
    def _describe_model(self) -> object:
        """Return all that makes the model what it is, in a form that `identity.digest` takes."""

    @abc.abstractmethod
    def _run(self, batch: Sequence[Item]) -> list[Reply]: ...

    def _score_readings(self, readings: Sequence[Reading], requests: Sequence[Request]) -> Iterator[Reply]:
        raise NotImplementedError

    @functools.cached_property
    def model_fingerprint(self) -> str | None:
        description = self._describe_model()
        return None if description is None else identity.digest(description)

    def _model_identity(self) -> dict[str, Any]:
        return {"model": self.model_fingerprint, "seed": self.model_seed, "thinks": self.prompter.enable_thinking}

    def _check_any(self, setup: Setup) -> None:
        if setup.options.max_cost is not None:
            raise LongcodeError("`max_cost` caps the bill of an API, and this model runs here. Leave the option out.")
        super()._check_any(setup)

    @property
    def adds_special_tokens(self) -> bool:
        return self.lm.add_bos_token is not False

    def _make_prompter(self, **more: Any) -> LocalPrompter:
        """The harness's own method drops a system message that fails, and passes `enable_thinking` as None."""
        settings: dict[str, Any] = {"tokenizer": getattr(self.lm, "tokenizer", None), "takes_tokens": True} | more
        return LocalPrompter(encode=self._encode, arguments=template_arguments(self.lm, self.arguments), **settings)

    def _prompt(self, request: Request) -> Prompt:
        return self.prompter.prompt(request)

    def _encode(self, text: str) -> list[int]:
        return list(self.lm.tok_encode(text))

    def _settings(self, decoding: Mapping[str, Any]) -> dict[str, Any]:
        """Return the harness's generation kwargs, with a temperature in every case: vLLM's own default is 1."""
        given = {key: value for key, value in decoding.items() if value is not None and key not in ("seed", "stream")}
        temperature = temperature_of(given)
        return given | {"temperature": temperature, "do_sample": bool(temperature)}

    def _draw_seed(self, decoding: Mapping[str, Any], draw: int) -> int:
        given = decoding.get("seed")
        return draw_seed(self.model_seed if given is None else given, self.run_seed, draw)

    def _seed(self, item: Item) -> int:
        """Return a seed for this prompt alone, so that its reply does not depend on what was asked before."""
        return mix(self._draw_seed(item.request.decoding, item.request.draw), len(item.ids), item.ids[-256:])

    def sent_settings(self, decoding: Mapping[str, Any], refused: Mapping[str, str | None]) -> dict[str, Any]:
        settings = self._settings(decoding)
        if settings.pop("do_sample"):
            settings["seed"] = self._draw_seed(decoding, 0)
        if not settings.get("until"):
            settings.pop("until", None)
        return settings

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        batch: list[Item] = []
        for index, request in enumerate(requests):
            text, ids = self._prompt(request)
            if self.fits(request, len(ids)):
                batch.append(Item(index, request, text, ids, self._shared_tokens(request, len(ids))))
            else:
                yield index, too_long(request, len(ids), self.window)
            most = self.batch_size if self._has_run else min(self.batch_size, self.first_batch_size)
            if batch and (len(batch) >= most or index == len(requests) - 1):
                self._has_run = True
                for item, reply in zip(batch, self._run(batch), strict=True):
                    usage = reply.usage | {"prompt_tokens": len(item.ids)}
                    counted = replace(reply, usage=usage, sent_tokens=len(item.ids))
                    yield item.position, self._with_reasoning_counted(counted, item.text[-PROMPT_END:])
                batch = []

    def _score(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        readings = {}
        for index, request in enumerate(requests):
            reading = self._tokenize(request)
            if self.fits(request, len(reading.ids)):
                readings[index] = reading
            else:
                yield index, too_long(request, len(reading.ids), self.window)
        replies = self._score_readings(list(readings.values()), [requests[index] for index in readings])
        yield from zip(readings, replies, strict=False)

    def _shared_tokens(self, request: Request, tokens: int) -> int:
        if not (request.group or request.continues):
            return 0
        own = len(self._encode(own_text(request))) if request.unshared else 0
        return max(0, tokens - own - TEMPLATE_TOKENS)

    def _stops(self, request: Request) -> list[str]:
        """Return the strings at which the model stops. As in the harness, the user's are held back while it reasons."""
        end = self.lm.tokenizer.decode([self.lm.eot_token_id]) if self.lm.eot_token_id is not None else None
        return [stop for stop in [*([] if self.think_end else _until(request)), end] if stop]

    def _apply_stops(self, text: str, request: Request) -> str:
        reasoning, end, answer = text.rpartition(self.think_end) if self.think_end else ("", "", text)
        for stop in _until(request):
            answer = answer.partition(stop)[0]
        return reasoning + end + answer

    def _with_reasoning_counted(self, reply: Reply, prompt_end: str) -> Reply:
        reply = self.separate_reasoning(reply, prompt_end)
        reasoning = reply.reasoning + reasoning_of(reply.text)
        if not reasoning:
            return reply
        tokens = min(len(self._encode(reasoning)), reply.usage.get("completion_tokens", 0))
        return replace(reply, usage=reply.usage | {"reasoning_tokens": tokens})


class PlainBackend(Engine):
    """Any other backend that can count tokens, through `generate_until` alone."""

    batch_size = 32

    def _make_prompter(self, **more: Any) -> LocalPrompter:
        return super()._make_prompter(takes_tokens=False, apply=lambda chat: str(self.lm.apply_chat_template(chat)))

    def check(self, setup: Setup) -> None:
        tokens = self.lm.tok_encode("a test") if hasattr(self.lm, "tok_encode") else None
        if not self.window or not isinstance(tokens, list) or not all(isinstance(token, int) for token in tokens):
            raise LongcodeError(
                f"{type(self.lm).__name__} does not tell its window (`max_length`) or count tokens (`tok_encode`), so "
                "it might cut prompts unseen. Use vllm or hf, or serve the model and use local-chat-completions."
            )
        super().check(setup)

    def _settings(self, decoding: Mapping[str, Any]) -> dict[str, Any]:
        # We know no way to seed such a backend, so only a seed that the user gives is passed on.
        seed = {} if decoding.get("seed") is None else {"seed": decoding["seed"]}
        return super()._settings(decoding) | seed

    def sent_settings(self, decoding: Mapping[str, Any], refused: Mapping[str, str | None]) -> dict[str, Any]:
        return {key: value for key, value in self._settings(decoding).items() if key != "do_sample" and value != []}

    def _describe_model(self) -> object:
        arguments = getattr(self.lm, "model_args", None) or {}  # SGLang keeps its arguments here.
        path = arguments.get("model_path") or getattr(self.lm, "pretrained", None)
        if not isinstance(path, str):
            return None
        arguments = {**self.arguments, **arguments}
        return [identity.engine_arguments(arguments), identity.checkpoint(path, arguments.get("revision"))]

    def _model_identity(self) -> dict[str, Any]:
        if self.model_fingerprint:
            return super()._model_identity()
        names = [getattr(self.lm, key, None) for key in ("model", "model_name")]  # It may be a provider's client.
        if names := [name for name in names if isinstance(name, str)]:
            return {"model": names}
        raise LongcodeError(
            f"{type(self.lm).__name__} does not name its model, so replies cannot be cached. Drop --use_cache."
        )

    def _run(self, batch: Sequence[Item]) -> list[Reply]:
        lm = copy.copy(self.lm)  # Stock tasks in the same run go on using the original.
        lm.cache_hook = CacheHook(None)
        if isinstance(self.think_end, str):
            lm.think_end_token = None
        instances = []
        for item in batch:
            settings = self._settings(item.request.decoding) | {"max_gen_toks": item.request.max_tokens}
            instances.append(Instance("generate_until", {}, (item.text, settings), 0))
        replies = []
        for item, made in zip(batch, lm.generate_until(instances, disable_tqdm=True), strict=True):
            text = made or ""
            tokens = len(self._encode(text))
            finish_reason = "length" if tokens >= item.request.max_tokens else "stop"
            replies.append(Reply(text, finish_reason, {"completion_tokens": tokens}))
        return replies


def _until(request: Request) -> list[str]:
    until = request.decoding.get("until") or []
    return [stop for stop in ([until] if isinstance(until, str) else until) if stop]
