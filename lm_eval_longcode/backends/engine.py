"""What the backends that run a model in this process share, and the adapter for those that we do not know."""

from __future__ import annotations

import abc
import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from lm_eval.api.instance import Instance
from lm_eval.api.model import CacheHook

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends.base import Backend
from lm_eval_longcode.backends.prompts import LocalPrompter, template_arguments
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat
from lm_eval_longcode.runner import reply_cache as legacy
from lm_eval_longcode.runner.decoding import DEFAULT_SEED, draw_seed, mix, temperature_of
from lm_eval_longcode.runner.sanity import FIRST_REPLIES
from lm_eval_longcode.scoring.replies import reasoning_of


def _text_config(config: Any) -> Any:
    return getattr(config, "text_config", None) or config


def configured_positions(config: Any) -> int | None:
    """Return the positions of a configuration as its authors published it, with any RoPE scaling that it has."""
    names = ("n_positions", "max_position_embeddings", "n_ctx")
    positions = next(filter(None, (getattr(_text_config(config), name, None) for name in names)), None)
    if not isinstance(positions, int):
        return None
    return max(positions, scaled_positions(config, None) or 0)


def scaled_positions(config: Any, unscaled: int | None) -> int | None:
    """Return the positions that a configuration's RoPE scaling covers. None if it has none."""
    text_config = _text_config(config)
    rope = getattr(text_config, "rope_parameters", None) or getattr(text_config, "rope_scaling", None)
    if not isinstance(rope, Mapping):
        return None
    rope = rope.get("full_attention", rope)  # Some models have settings for each type of layer.
    original = rope.get("original_max_position_embeddings") or unscaled
    if rope.get("rope_type", rope.get("type")) not in ("yarn", "linear", "dynamic") or not original:
        return None
    return int(original * (rope.get("factor") or 1))


def extended_positions(published: Any, loaded: Any) -> int | None:
    """Return the positions that the user's own RoPE scaling gives a model, if those are more than it was given."""
    trained = configured_positions(published)
    if trained is None or scaled_positions(published, trained) == scaled_positions(loaded, trained):
        return None
    scaled = scaled_positions(loaded, trained)
    return scaled if scaled and scaled > trained else None


PROMPT_END = 200  # characters that show whether a template opened the reasoning
_WEIGHT_ARGUMENTS = ("quantization", "dtype", "kv_cache_dtype", "revision", "lora_paths", "json_model_override_args")


class Item(NamedTuple):
    """A request in a batch."""

    position: int
    request: Request
    text: str
    ids: list[int]


class Engine(Backend):
    """The harness cuts an over-long prompt from the left, so none is ever handed to it."""

    batch_size: float = 1
    first_batch_size: float = 2 * FIRST_REPLIES  # so that a doomed run shows early
    model_seed = DEFAULT_SEED
    keeps_text = True
    prompter: LocalPrompter

    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        # A copy that we may adjust: stock tasks in the same run go on using the original.
        self.engine = copy.copy(lm)
        self.engine.cache_hook = CacheHook(None)
        if isinstance(self.think_end, str):
            self.engine.think_end_token = None
        self.prompter = self._make_prompter()
        self._has_run = False

    @abc.abstractmethod
    def _run(self, batch: Sequence[Item]) -> list[Reply]: ...

    def _loaded_config(self) -> Any:
        """Return the model's `transformers` configuration, with the user's overrides."""
        return None

    @property
    def trained_window(self) -> int | None:
        return configured_positions(compat.published_config(self.lm))

    @property
    def extended_window(self) -> int | None:
        return extended_positions(compat.published_config(self.lm), self._loaded_config())

    def check(self, setup: Setup) -> None:
        _refuse_max_cost(setup)
        if setup.decoding.get("stream"):
            raise LongcodeError("`stream` is a setting of the API backends. Remove it from gen_kwargs.")
        super().check(setup)

    def check_likelihood(self, setup: Setup) -> None:
        _refuse_max_cost(setup)
        super().check_likelihood(setup)

    @property
    def adds_special_tokens(self) -> bool:
        return self.lm.add_bos_token is not False

    def _make_prompter(self) -> LocalPrompter:
        return LocalPrompter(
            getattr(self.lm, "tokenizer", None),
            self._encode,
            arguments=template_arguments(self.lm),
            takes_tokens=False,
            apply=lambda messages: str(self.lm.apply_chat_template(messages)),
        )

    def _encode(self, text: str) -> list[int]:
        return list(self.lm.tok_encode(text))

    def _settings(self, decoding: Mapping[str, Any]) -> dict[str, Any]:
        """Return the harness's generation kwargs, with a temperature in every case: vLLM's own default is 1."""
        given = {key: copy.deepcopy(value) for key, value in decoding.items() if value is not None}
        temperature = temperature_of(given)
        given.pop("seed", None)
        given.pop("stream", None)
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
            text, ids = self.prompter.prompt(request)
            if self.fits(request, len(ids)):
                batch.append(Item(index, request, text if self.keeps_text else text[-PROMPT_END:], ids))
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

    def _with_reasoning_counted(self, reply: Reply, prompt_end: str) -> Reply:
        reply = self.separate_reasoning(reply, prompt_end)
        reasoning = reply.reasoning + reasoning_of(reply.text)
        if not reasoning:
            return reply
        tokens = min(len(self._encode(reasoning)), reply.usage.get("completion_tokens", 0))
        return replace(reply, usage=reply.usage | {"reasoning_tokens": tokens})

    def _generate_until(self, batch: Sequence[Item]) -> list[str]:
        instances = []
        for item in batch:
            kwargs = self._settings(item.request.decoding) | {"max_gen_toks": item.request.max_tokens}
            instances.append(Instance("generate_until", {}, (item.text, kwargs), 0))
        return [text or "" for text in self.engine.generate_until(instances, disable_tqdm=True)]


class PlainBackend(Engine):
    """Any other backend that can count tokens, through `generate_until` alone."""

    batch_size = 32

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

    def _model_identity(self) -> dict[str, Any]:
        arguments = getattr(self.lm, "model_args", None) or {}
        names = [getattr(self.lm, key, None) for key in ("model", "pretrained", "model_name")]
        names = [name for name in (*names, arguments.get("model_path")) if isinstance(name, str)]
        if not names:
            raise LongcodeError(
                f"{type(self.lm).__name__} does not name its model, so replies cannot be cached. Drop --use_cache."
            )
        identity: dict[str, Any] = {"model": names}
        # SGLang keeps its arguments here. Only those that differ from its defaults count.
        settings = {key: arguments[key] for key in _WEIGHT_ARGUMENTS if arguments.get(key) not in (None, "auto")}
        model = arguments.get("model_path")
        weights = model and (folder_fingerprint(model) or hub_commit(model, arguments.get("revision")))
        return identity | settings | ({"weights": weights} if weights else {})

    def older_identity(self, identity: dict[str, Any]) -> dict[str, Any]:
        return legacy.sglang_identity(identity)

    def _run(self, batch: Sequence[Item]) -> list[Reply]:
        replies = []
        for item, text in zip(batch, self._generate_until(batch), strict=True):
            tokens = len(self._encode(text))
            finish_reason = "length" if tokens >= item.request.max_tokens else "stop"
            replies.append(Reply(text, finish_reason, {"completion_tokens": tokens}))
        return replies


def _refuse_max_cost(setup: Setup) -> None:
    if setup.options.max_cost is not None:
        raise LongcodeError("`max_cost` caps the bill of an API, and this model runs here. Leave the option out.")


def folder_fingerprint(model: object) -> list[tuple[str, int, int]]:
    """Return what tells a checkpoint folder from the same folder after it was written again."""
    folder = Path(str(model))
    files = sorted(folder.glob("*")) if model and folder.is_dir() else []
    weights = [file for file in files if file.suffix in (".safetensors", ".bin", ".pt", ".gguf")]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in weights]


def hub_commit(model: object, revision: object, cache_dir: str | None = None) -> str | None:
    """Return the commit from which a Hub model was just loaded, which names its folder in the Hub's cache."""
    from huggingface_hub import try_to_load_from_cache

    if Path(str(model)).exists():
        return None
    for folder in (cache_dir, None):
        try:
            file = try_to_load_from_cache(str(model), "config.json", folder, str(revision) if revision else None)
        except ValueError:  # It is no Hub id.
            return None
        if isinstance(file, str):
            return Path(file).parent.name
    return None
