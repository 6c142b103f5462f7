"""The adapter for `--model hf`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import likelihood
from lm_eval_longcode.backends.engine import Engine, Item, hub_commit
from lm_eval_longcode.backends.kv_cache import (
    KvCache,
    obstacle_to_reuse,
    prefill_chunk_size,
    reset_dynamic_rope,
    score_tokens,
)
from lm_eval_longcode.backends.prompts import PROBE, refuse_format
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat
from lm_eval_longcode.harness.hooks import given_arguments
from lm_eval_longcode.runner import reply_cache as legacy
from lm_eval_longcode.runner.decoding import DEFAULT_SEED, mix
from lm_eval_longcode.runner.scheduling import WaveSize
from lm_eval_longcode.scoring.replies import THOUGHT_START

# A model's generation_config.json may set these, and each would make decoding other than greedy.
_NEUTRAL_SETTINGS = {"repetition_penalty": 1.0, "no_repeat_ngram_size": 0, "num_beams": 1}
_SAMPLING_DEFAULTS = {"top_k": 50, "top_p": None, "min_p": None}  # of `transformers`, where the model sets none
_USUAL_SETTINGS = {"until", "temperature", "do_sample", "seed"}
# The identity holds these in another form, or they change no reply.
_INCIDENTAL_CONFIG = {"dtype", "torch_dtype", "rope_parameters", "rope_scaling", "use_cache", "tp_plan"}
_FORMAT_IN_SERVER = ("deepseek_v32", "deepseek_v4", "kimi_k3")  # model types
_MARK = re.compile(r"think|channel|tool_?call|tool▁call", re.IGNORECASE)


class HfBackend(Engine):
    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        # `auto` would probe the memory anew at every call, and waits for the other ranks while it does.
        self.batch_size = self.engine.batch_size_per_gpu = lm.batch_size if isinstance(lm.batch_size, int) else 1
        self._generation_config = getattr(lm.model, "generation_config", None)
        configured = getattr(self._generation_config, "eos_token_id", None)
        self._end_tokens = {lm.eot_token_id, *(configured if isinstance(configured, list) else [configured])}
        self._obstacle = obstacle_to_reuse(lm) or ("--batch_size is above 1" if self.batch_size > 1 else None)
        self._kv_cache = None if self._obstacle else KvCache(lm.model)
        if self._kv_cache:  # One cache is kept, so one context or episode runs at a time.
            self.wave_size = WaveSize(requests=1, episodes=1)
        # `generate_until` returns only text, so these are noted on the way: by prompt, the tokens made and reused.
        self._made: dict[tuple[int, ...], tuple[list[int], int]] = {}
        compat.wrap_hf_generate(self.engine, self._watch_generate)
        self.engine.tok_decode = self._decode

    def check(self, setup: Setup) -> None:
        model_type = str(getattr(self.lm.model.config, "model_type", ""))
        lacks_template = setup.options.chat_template == "auto" and not self.prompter.template
        if lacks_template and model_type.startswith(_FORMAT_IN_SERVER):
            raise refuse_format("`transformers` does not know it")
        if getattr(self.lm, "MULTIMODAL", False) and setup.options.chat_template == "auto":
            raise LongcodeError(
                "The long-code tasks are text alone, and the harness's multimodal backends would rewrite their "
                "messages. Use --model hf, which loads the language model of most such checkpoints, or vllm."
            )
        super().check(setup)
        if own := sorted(setup.decoding.keys() - _USUAL_SETTINGS):
            try:
                self._generate_until([Item(0, Request(PROBE, 2, setup.decoding), "Hello", [])])
            except Exception as error:  # `generate` checks few settings, and a wrong one can fail anywhere in it.
                raise LongcodeError(
                    f"`transformers` fails with the gen_kwargs {', '.join(own)} ({error}). Correct or remove them."
                ) from error
            finally:
                self.close()

    def _loaded_config(self) -> Any:
        return self.lm.model.config

    def _check_scoring(self) -> None:
        if self.lm.backend != "causal":
            raise likelihood.refusal("an encoder-decoder model does not predict its input")
        likelihood.check_tokenizer(self.lm.tokenizer, "Name one with `tokenizer` in --model_args.")

    def _score(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        self.close()
        for index, request in enumerate(requests):
            reading = self._tokenize(request)
            if self.fits(request, len(reading.ids)):
                yield index, self._score_reading(reading)
            else:
                yield index, too_long(request, len(reading.ids), self.window)

    def _score_reading(self, reading: likelihood.Reading) -> Reply:
        try:
            return reading.reply(score_tokens(self.lm, reading), {})
        except RuntimeError as error:
            return _out_of_memory(error, len(reading.ids))

    def close(self) -> None:
        if self._kv_cache:
            self._kv_cache.clear()

    def _encode(self, text: str) -> list[int]:
        return list(self.lm.tok_batch_encode([text])[0][0].tolist())

    def _overrides(self, decoding: Mapping[str, Any]) -> dict[str, Any]:
        """Return the neutral value of each setting that the model's own configuration changes, and the user not."""
        return {
            name: neutral
            for name, neutral in _NEUTRAL_SETTINGS.items()
            if decoding.get(name) is None and getattr(self._generation_config, name, None) not in (None, neutral)
        }

    def _settings(self, decoding: Mapping[str, Any]) -> dict[str, Any]:
        settings = super()._settings(decoding) | self._overrides(decoding)
        if settings["do_sample"]:  # These hold in any case. Passing them puts them on the record.
            for name, default in _SAMPLING_DEFAULTS.items():
                configured = getattr(self._generation_config, name, None)
                if configured is not None or default is not None:
                    settings.setdefault(name, default if configured is None else configured)
        return settings

    def keyed_decoding(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**super().keyed_decoding(decoding), **self._overrides(decoding)}

    @functools.cached_property
    def keyed_seed(self) -> int:
        import torch

        return DEFAULT_SEED if self.run_seed == torch.initial_seed() else self.run_seed  # The identity holds torch's.

    def _model_identity(self) -> dict[str, Any]:
        import torch

        model, tokenizer = self.lm.model, self.lm.tokenizer
        # A few values of every weight tell checkpoints, adapters and models in training apart, whatever their names.
        values = [_first_values(weight) for weight in model.parameters() if not weight.is_meta]
        name = [model.config.name_or_path, str(self.lm.revision), str(model.dtype), str(self.lm.mixed_precision_dtype)]
        identity = {
            "model": name,
            "rope": getattr(model.config, "rope_parameters", None) or getattr(model.config, "rope_scaling", None),
            "weights": hash(tuple(map(tuple, values))),
            "seed": torch.initial_seed(),
        }
        if overrides := self._config_overrides():
            identity["config"] = overrides
        if commit := hub_commit(model.config.name_or_path, self.lm.revision):
            identity["commit"] = commit
        added = getattr(tokenizer, "added_tokens_decoder", None)
        if isinstance(added, Mapping) and any(token.special and _MARK.search(str(token)) for token in added.values()):
            identity["keeps_marks"] = True  # Older versions saved this model's replies without them.
        return identity

    def _config_overrides(self) -> dict[str, Any]:
        """Return what --model_args changes in the model's configuration, such as its `sliding_window`."""
        published = vars(compat.published_config(self.lm))
        given = {key: value for key, value in given_arguments(self.lm).items() if key not in _INCIDENTAL_CONFIG}
        if not obstacle_to_reuse(self.lm):  # Only a position encoding that changes with the length depends on this.
            given.pop("max_position_embeddings", None)
        return {key: value for key, value in given.items() if key in published and value != published[key]}

    def older_identity(self, identity: dict[str, Any]) -> dict[str, Any]:
        return legacy.hf_identity(identity)

    def _watch_generate(self, generate: Callable[..., Any], context: Any, attention_mask: Any, **kwargs: Any) -> Any:
        if getattr(self._generation_config, "max_new_tokens", None):  # It would win over the budget.
            kwargs["max_new_tokens"] = kwargs["max_length"] - context.shape[1]
        if size := prefill_chunk_size(self.lm, *context.shape):
            kwargs.setdefault("prefill_chunk_size", size)
        if self._kv_cache and kwargs.get("num_beams", 1) != 1:
            self._stop_reusing("it searches with several beams")
        if self._kv_cache and kwargs.get("cache_implementation") not in (None, "dynamic"):
            self._stop_reusing("gen_kwargs sets a `cache_implementation`")
        reused = 0
        if self._kv_cache:
            cache_argument, reused = self._kv_cache.take(context[0].tolist())
            kwargs |= cache_argument | {"return_dict_in_generate": True}
            for name in ("cache_implementation", "prefill_chunk_size"):  # Each expects to start from no cache.
                if cache_argument and (kwargs.get(name) or getattr(self._generation_config, name, None)):
                    kwargs[name] = None
        reset_dynamic_rope(self.lm)
        output = generate(context=context, attention_mask=attention_mask, **kwargs)
        sequences = output["sequences"] if isinstance(output, Mapping) else output
        if self._kv_cache:
            cache = output.get(self._kv_cache.argument) if isinstance(output, Mapping) else None
            if not self._kv_cache.keep(cache, sequences[0].tolist()):
                self._stop_reusing("its cache is of a kind that cannot be cut back to a shared context")
        skip = context.shape[1] if self.lm.backend == "causal" else 1
        for ids, mask, row in zip(context, attention_mask, sequences, strict=True):
            self._made[tuple(ids[mask.bool()].tolist())] = (self._until_end(row[skip:].tolist()), reused)
        return sequences

    def _stop_reusing(self, obstacle: str) -> None:
        self._kv_cache = None
        self._obstacle = obstacle

    def _until_end(self, tokens: list[int]) -> list[int]:
        """Return the tokens before the end token, and without padding."""
        end = next((position for position, token in enumerate(tokens) if token in self._end_tokens), len(tokens))
        return [token for token in tokens[:end] if token != self.lm.tokenizer.pad_token_id]

    def _decode(self, tokens: list[int] | int, skip_special_tokens: bool = False) -> str:
        """Decode a reply with its special tokens, which mark reasoning and tool calls. The harness drops them."""
        if isinstance(tokens, list):
            tokens = self._until_end(tokens if self.lm.backend == "causal" else tokens[1:])
        return str(self.lm.tok_decode(tokens, skip_special_tokens=False))

    def _run(self, batch: Sequence[Item]) -> list[Reply]:
        import torch

        self._made.clear()
        on_gpu = self.lm.device.type == "cuda"
        with torch.random.fork_rng(devices=[self.lm.device] if on_gpu else []):  # Stock tasks keep their own draws.
            if any(self.is_sampled(item.request.decoding, {}) for item in batch):
                torch.manual_seed(mix(*map(self._seed, batch)))
            try:
                texts = self._generate_until(batch)
            except RuntimeError as error:
                return [_out_of_memory(error, len(item.ids)) for item in batch]
        if self._obstacle and any(item.request.group or item.request.continues for item in batch):
            self.warn(f"The model reads each prompt from its start, with no KV cache reused: {self._obstacle}.")
        return [self._read(item, text) for item, text in zip(batch, texts, strict=True)]

    def _read(self, item: Item, text: str) -> Reply:
        if tuple(item.ids) not in self._made:
            raise compat.unsupported("hf's `generate_until` passes each whole prompt to `_model_generate`")
        made, reused = self._made[tuple(item.ids)]
        is_cut_off = len(made) >= item.request.max_tokens
        if is_cut_off and isinstance(self.think_end, int) and self.think_end not in made:
            text = THOUGHT_START + text
        usage = {"completion_tokens": len(made), "cached_tokens": reused}
        return Reply(text, "length" if is_cut_off else "stop", usage)


def _first_values(weight: Any) -> list[float]:
    if hasattr(weight, "full_tensor"):  # With `tp_plan`, each process holds a part.
        weight = weight.full_tensor()
    return list(weight.detach().flatten()[:4].float().tolist())


def _out_of_memory(error: RuntimeError, tokens: int) -> Reply:
    """Return the failure of a sample that the memory is too small for. Any other error is raised again."""
    if not re.search(r"out of memory|can't allocate memory", str(error)):
        raise error
    return Reply(
        failure="error",
        detail=f"The model ran out of memory on a prompt of {tokens:,} tokens. Try --batch_size 1, parallelize=True in "
        "--model_args, prefill_chunk_size=2048 in --gen_kwargs, or --model vllm; or choose shorter `lengths`.",
    )
