"""The adapter for `--model hf`. Importing it needs `transformers`."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from lm_eval.models.huggingface import HFLM

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import identity, likelihood
from lm_eval_longcode.backends.base import WaveSize
from lm_eval_longcode.backends.engine import Engine, Item
from lm_eval_longcode.backends.kv_cache import MIN_CHUNK_TOKENS, TRIAL_TEXT, Reader
from lm_eval_longcode.backends.likelihood import Reading, TokenScore
from lm_eval_longcode.backends.prompts import INDENTED_CODE, PROBE, refuse_format
from lm_eval_longcode.core.decoding import mix
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError

# A model's generation_config.json may set these, and each would make decoding other than greedy.
_NEUTRAL_SETTINGS = {"repetition_penalty": 1.0, "no_repeat_ngram_size": 0, "num_beams": 1}
_SAMPLING_DEFAULTS = {"top_k": 50, "top_p": None, "min_p": None}  # of `transformers`, where the model sets none
_USUAL_SETTINGS = {"until", "temperature", "do_sample", "seed"}
_FORMAT_IN_SERVER = ("deepseek_v32", "deepseek_v4", "kimi_k3")  # model types
_CALLS = ("_model_call", "_model_generate")
_SOFTMAX_ROWS = 256  # that are turned into float32 at once


class HfBackend(Engine):
    def __init__(self, lm: Any, arguments: Mapping[str, Any], seed: int) -> None:
        super().__init__(lm, arguments, seed, lm.model.config)
        if isinstance(self.think_end, int):
            self.think_end = lm.tokenizer.decode([self.think_end])
        # `auto` would probe the memory anew at every call, and waits for the other ranks while it does.
        self.batch_size = lm.batch_size if isinstance(lm.batch_size, int) else 1
        if self.batch_size == 1:  # One cache is kept, so one context or episode runs at a time.
            self.wave_size = WaveSize(requests=1, episodes=1)
        self._generation_config = getattr(lm.model, "generation_config", None)
        configured = getattr(self._generation_config, "eos_token_id", None)
        self._end_tokens = {lm.eot_token_id, *(configured if isinstance(configured, list) else [configured])}
        # A subclass may change what the model computes, as `steered` does.
        self._has_own_calls = any(getattr(type(lm), name) is not getattr(HFLM, name) for name in _CALLS)
        # Mistral's SentencePiece tokenizers give raw pieces, such as `▁def`, if they are to keep special tokens.
        self._skips_special = INDENTED_CODE not in lm.tokenizer.decode(self._encode(INDENTED_CODE))
        self.reader = Reader(lm.model, lm.device, lm.mixed_precision_dtype, self._encode(TRIAL_TEXT))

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
                self._run([Item(0, Request(PROBE, 2, setup.decoding), "Hello", self._encode("Hello"))])
            except Exception as error:  # `generate` checks few settings, and a wrong one can fail anywhere in it.
                raise LongcodeError(
                    f"`transformers` fails with the gen_kwargs {', '.join(own)} ({error}). Correct or remove them."
                ) from error

    def close(self) -> None:
        self.reader.forget()

    def _describe_model(self) -> object:
        lm = self.lm
        if isinstance(lm.model, torch.nn.Module):
            model: object = identity.loaded_model(lm.model)
        else:  # an exported model
            model = identity.checkpoint(lm.pretrained, lm.revision)
        own = identity.engine_arguments(self.arguments) if self._has_own_calls else None
        return [model, identity.tokenizer_hash(lm.tokenizer), lm.mixed_precision_dtype, own]

    @contextlib.contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Put the model in evaluation mode. Leave each module's mode, and torch's generators, as they were."""
        model, kind, precision = self.lm.model, self.lm.device.type, self.lm.mixed_precision_dtype
        training = [module for module in model.modules() if module.training] if hasattr(model, "modules") else []
        devices = range(0 if kind == "cpu" else torch.get_device_module(kind).device_count())
        for module in training:
            module.training = False
        try:
            with (
                torch.no_grad(),
                torch.random.fork_rng(devices, device_type=kind),
                torch.autocast(kind, dtype=precision, enabled=precision is not None),
            ):
                self.reader.reset_rope()
                yield
                self.reader.reset_rope()
        finally:
            for module in training:
                module.training = True

    def _check_scoring(self) -> None:
        if self.lm.backend != "causal":
            raise likelihood.refusal("an encoder-decoder model does not predict its input")
        likelihood.check_tokenizer(self.lm.tokenizer, "Name another with `tokenizer` in --model_args.")

    def _score_readings(self, readings: Sequence[Reading], requests: Sequence[Request]) -> Iterator[Reply]:
        self.reader.forget()
        return map(self._score_reading, readings)

    def _score_reading(self, reading: Reading) -> Reply:
        ids, positions = reading.ids, reading.positions
        rows = [position - 1 for position in positions]  # The logits at one position score the next token.
        scores: list[TokenScore] = []
        try:
            with self._evaluating():
                if self._has_own_calls:
                    logits = self.lm._model_call(torch.tensor([ids], device=self.lm.device))[0, rows]
                else:
                    logits = self.reader.logits(ids, rows)
                targets = torch.tensor([ids[position] for position in positions], device=logits.device)
                for part, tokens in zip(logits.split(_SOFTMAX_ROWS), targets.split(_SOFTMAX_ROWS), strict=True):
                    chosen = part.float().log_softmax(dim=-1).gather(1, tokens[:, None])[:, 0]
                    scores += map(TokenScore, chosen.tolist(), (part.argmax(dim=-1) == tokens).tolist())
        except RuntimeError as error:
            return self._out_of_memory(error, len(ids))
        return reading.reply(dict(zip(positions, scores, strict=True)), {})

    def _settings(self, decoding: Mapping[str, Any]) -> dict[str, Any]:
        settings = super()._settings(decoding)
        for name, neutral in _NEUTRAL_SETTINGS.items():
            if getattr(self._generation_config, name, None) not in (None, neutral):
                settings.setdefault(name, neutral)
        if settings["do_sample"]:  # These hold in any case. Passing them puts them on the record.
            for name, default in _SAMPLING_DEFAULTS.items():
                configured = getattr(self._generation_config, name, None)
                if configured is not None or default is not None:
                    settings.setdefault(name, default if configured is None else configured)
        return settings

    def _run(self, batch: Sequence[Item]) -> list[Reply]:
        replies = []
        for _, alike in itertools.groupby(batch, lambda item: (item.request.decoding, item.request.max_tokens)):
            items = list(alike)
            try:
                with self._evaluating():
                    replies += self._write(items)
            except RuntimeError as error:
                replies += [self._out_of_memory(error, len(item.ids)) for item in items]
        return replies

    def _write(self, batch: Sequence[Item]) -> list[Reply]:
        """The harness's `generate_until` takes text, may cut it, and drops the special tokens that mark reasoning."""
        lm, request = self.lm, batch[0].request
        settings = self._settings(request.decoding)
        settings.pop("until", None)
        if getattr(self._generation_config, "max_new_tokens", None) or lm.backend != "causal":
            settings["max_new_tokens"] = request.max_tokens  # `max_length` would not decide.
        reused = self._prefill(batch, settings)
        length = max(len(item.ids) for item in batch)
        ids = [[lm.tokenizer.pad_token_id] * (length - len(item.ids)) + item.ids for item in batch]
        mask = [[0] * (length - len(item.ids)) + [1] * len(item.ids) for item in batch]
        if settings["do_sample"]:
            torch.manual_seed(mix(*map(self._seed, batch)))
        rows = lm._model_generate(
            context=torch.tensor(ids, device=lm.device),
            attention_mask=torch.tensor(mask, device=lm.device),
            max_length=length + request.max_tokens,
            stop=self._stops(request),
            **settings,
        )
        return [self._read(row[length if lm.backend == "causal" else 1 :].tolist(), request, reused) for row in rows]

    def _prefill(self, batch: Sequence[Item], settings: dict[str, Any]) -> int:
        """Read a long or shared prompt ahead of `generate`, and add its cache to `settings`. Count what was reused."""
        length, is_shared = max(len(item.ids) for item in batch), batch[0].shared >= MIN_CHUNK_TOKENS
        is_long = length > self.reader.chunk_size(0)
        if not (is_shared or is_long):
            return 0
        if self.lm.backend != "causal" or self._has_own_calls:
            obstacle = "it is not a plain causal model"
        elif self.batch_size > 1:
            obstacle = "--batch_size is above 1"
        elif settings.get("num_beams", 1) != 1 or settings.get("cache_implementation", "dynamic") != "dynamic":
            obstacle = "gen_kwargs sets `num_beams` or `cache_implementation`"
        elif not self.reader.reuses_contexts:
            obstacle = "going on from its cache does not give the logits of one pass"
        else:
            cache, reused = self.reader.prefill(batch[0].ids, batch[0].shared, settings.get("prefill_chunk_size"))
            settings |= cache | {"cache_implementation": None, "prefill_chunk_size": None}
            return reused
        if is_shared:
            self.warn(f"The model reads each prompt from its start, with no cache reused: {obstacle}.")
        if is_long and self.lm.backend == "causal" and self.reader.reuses_contexts:
            chunk = max(MIN_CHUNK_TOKENS, self.reader.chunk_size(length) // len(batch))
            settings.setdefault("prefill_chunk_size", chunk)
        return 0

    def _read(self, tokens: list[int], request: Request, reused: int) -> Reply:
        before_end = itertools.takewhile(lambda token: token not in self._end_tokens, tokens)
        made = [token for token in before_end if token != self.lm.tokenizer.pad_token_id]
        text = self._apply_stops(self.lm.tokenizer.decode(made, skip_special_tokens=self._skips_special), request)
        usage = {"completion_tokens": len(made), "cached_tokens": reused}
        return Reply(text, "length" if len(made) >= request.max_tokens else "stop", usage)

    def _out_of_memory(self, error: RuntimeError, tokens: int) -> Reply:
        """Return the failure of a sample that the memory is too small for. Any other error is raised again."""
        if not re.search(r"out of memory|can't allocate memory", str(error)):
            raise error
        self.reader.forget()
        return Reply(
            failure="error",
            detail=f"The model ran out of memory on a prompt of {tokens:,} tokens. Try --batch_size 1, parallelize=True"
            " in --model_args, prefill_chunk_size=2048 in --gen_kwargs, or --model vllm; or choose shorter `lengths`.",
        )
