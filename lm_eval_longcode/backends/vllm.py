"""The adapter for `--model vllm`."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import likelihood
from lm_eval_longcode.backends.engine import Engine, Item, folder_fingerprint, hub_commit
from lm_eval_longcode.backends.likelihood import Reading, TokenScore
from lm_eval_longcode.backends.prompts import PROBE, LocalPrompter, refuse_format, template_arguments
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat
from lm_eval_longcode.runner import reply_cache as legacy
from lm_eval_longcode.runner.scheduling import WaveSize


def score_batch(lm: Any, batch: Mapping[int, Reading], skips_contexts: bool) -> Iterator[tuple[int, Reply]]:
    """vLLM computes logits for every token that it reads.

    With `skips_contexts` it first reads the contexts into its prefix cache, and then computes the logits of the rest.
    """
    from vllm import SamplingParams

    settings: dict[str, Any] = {"temperature": 0, "max_tokens": 1, "detokenize": False}
    if skips_contexts:
        contexts = [reading.ids[: reading.positions[0] - 1] or reading.ids[:1] for reading in batch.values()]
        compat.vllm_generate(lm, contexts, [SamplingParams(**settings)] * len(batch))
        settings["skip_reading_prefix_cache"] = False
    prompts = [reading.ids for reading in batch.values()]
    outputs = compat.vllm_generate(lm, prompts, [SamplingParams(prompt_logprobs=1, **settings)] * len(batch))
    for (index, reading), output in zip(batch.items(), outputs, strict=True):
        if scores := _read_scores(reading, output):
            yield index, reading.reply(scores, {})
        elif skips_contexts:  # The cache held some of the targets too, from an earlier text.
            yield from score_batch(lm, {index: reading}, skips_contexts=False)
        else:
            yield index, Reply(failure="error", detail="vLLM gave no log-probabilities of the prompt.")


def _read_scores(reading: Reading, output: Any) -> dict[int, TokenScore] | None:
    """Return None unless vLLM has computed every target. The rows of cached tokens are missing, or hold anything."""
    positions = reading.positions
    if (getattr(output, "num_cached_tokens", None) or 0) >= positions[0]:
        return None
    scores = {}
    try:
        for position in positions:
            row = output.prompt_logprobs[position - len(reading.ids)]
            logprob = row[reading.ids[position]].logprob
            scores[position] = TokenScore(logprob, logprob >= max(token.logprob for token in row.values()))
    except (LookupError, TypeError):
        return None
    return scores


_RETENTION = "prefix_cache_retention_interval"
# Arguments that change how fast a reply comes or whether it fits, and secrets.
_INCIDENTAL_ARGUMENTS = {
    *("gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens", "max_model_len", "tensor_parallel_size"),
    *("enforce_eager", "enable_prefix_caching", "hf_token", "download_dir", _RETENTION),
}
_MANY_LOGITS = 10**9
_HYBRID_ADVICE = (
    "This model has sliding-window or recurrent layers, whose state vLLM does not keep for a shared context by "
    f"default. Add {_RETENTION}=None to --model_args."
)


class VllmBackend(Engine):
    keeps_text = False

    def __init__(self, lm: Any) -> None:
        super().__init__(lm)
        self.batch_size = math.inf if lm.batch_size == "auto" else int(lm.batch_size)
        self.engine.batch_size = 1  # only `auto` makes each call draw a progress bar
        self.model_seed = lm.model_args.get("seed", self.model_seed)
        if lm.data_parallel_size > 1:
            self.wave_size = WaveSize(tokens=200_000_000, requests=100_000, episodes=100_000)
            self.first_batch_size = math.inf

    @functools.cached_property
    def window(self) -> int | None:
        if self.lm.max_length > 0:
            return int(self.lm.max_length)
        # With max_model_len=-1, vLLM takes as much as fits its memory.
        fitted = self._engine_setting("model_config", "max_model_len")
        if fitted is None:
            raise LongcodeError("With data_parallel_size, max_model_len=-1 leaves the window unknown. Give a number.")
        return int(fitted)

    def _loaded_config(self) -> Any:
        overrides = self.lm.model_args.get("hf_overrides")
        given = SimpleNamespace(**overrides.get("text_config", overrides)) if isinstance(overrides, dict) else None
        return self._engine_setting("model_config", "hf_text_config", given)

    def _engine_setting(self, section: str, name: str, default: Any = None) -> Any:
        """Read vLLM's own configuration. With data parallelism there is no engine to ask."""
        config = getattr(getattr(getattr(self.lm, "model", None), "llm_engine", None), "vllm_config", None)
        return getattr(getattr(config, section, None), name, default)

    def _make_prompter(self) -> LocalPrompter:
        # The harness's own method always passes `enable_thinking`, and some templates read its None as off.
        def prompter(tokenizer: Any) -> LocalPrompter:
            arguments, template = template_arguments(self.lm), self.lm.hf_chat_template
            return LocalPrompter(tokenizer, self._encode, arguments=arguments, takes_tokens=True, template=template)

        own = prompter(self.lm.tokenizer)
        if own.template or not hasattr(getattr(self.lm, "model", None), "get_tokenizer"):
            return own
        # The engine chooses its tokenizer by the architecture, and so has DeepSeek's format.
        return prompter(self.lm.model.get_tokenizer())

    def check(self, setup: Setup) -> None:
        mode = self._engine_setting("model_config", "tokenizer_mode", "auto")
        if setup.options.chat_template == "auto" and not self.prompter.template and mode not in ("auto", "hf", "slow"):
            raise refuse_format(f"only vLLM's server can apply it (tokenizer_mode {mode})")
        if self.batch_size == 1:
            self.warn(
                "vLLM is at the harness's batch size of 1, and answers one prompt at a time. Add --batch_size auto."
            )
        if self.lm.data_parallel_size > 1:
            self.warn(
                "With data_parallel_size the harness rebuilds vLLM's engines at every call, and each replica reads "
                "every context. So samples go in very large waves, with nothing saved until a call ends. "
                "`vllm serve --data-parallel-size N` with local-chat-completions avoids the rebuilding."
            )
        if self._drops_shared_state():
            self.warn(_HYBRID_ADVICE)
        super().check(setup)
        try:
            self._sampling_params(self._settings(setup.decoding) | {"max_gen_toks": 1})
        except (TypeError, ValueError) as error:
            raise LongcodeError(f"vLLM refuses a setting in gen_kwargs ({error}). Correct or remove it.") from None

    def _drops_shared_state(self) -> bool:
        if self._engine_setting("cache_config", _RETENTION) != 0:
            return False
        config = compat.published_config(self.lm)
        config = getattr(config, "text_config", None) or config
        layers = set(getattr(config, "layer_types", None) or ())
        if layers:
            return layers != {"full_attention"}
        has_window = getattr(config, "sliding_window", None) and getattr(config, "use_sliding_window", True)
        return bool(has_window or self._engine_setting("model_config", "is_hybrid"))

    def cache_advice(self) -> str:
        if self._engine_setting("cache_config", "enable_prefix_caching") is False:
            return "Prefix caching is off. Add enable_prefix_caching=True to --model_args."
        if self._drops_shared_state():
            return _HYBRID_ADVICE
        if self.lm.data_parallel_size > 1:
            return "With data_parallel_size, each replica reads every context."
        return "The KV cache may be too small to keep a context. Raise gpu_memory_utilization, or lower max_num_seqs."

    def _model_identity(self) -> dict[str, Any]:
        given = self.lm.model_args
        commit = hub_commit(given["model"], given.get("revision"), given.get("download_dir"))
        arguments = {key: value for key, value in given.items() if key not in _INCIDENTAL_ARGUMENTS}
        adapter = getattr(self.lm.lora_request, "lora_path", None)
        weights = [commit, folder_fingerprint(arguments["model"]), folder_fingerprint(adapter)]
        identity = {"arguments": arguments, "adapter": adapter, "weights": weights}
        # Older versions sent the harness's rendering, so the key changes only where ours is another.
        if self.lm.hf_chat_template or getattr(self.lm.tokenizer, "chat_template", None):
            rendered = self.prompter.text(Request(PROBE, 1))
            if rendered != self.lm.apply_chat_template(PROBE):
                identity["enable_thinking"] = self.prompter.enable_thinking
        elif self.prompter.template:
            identity["enable_thinking"] = self.prompter.enable_thinking
        return identity

    def older_identity(self, identity: dict[str, Any]) -> dict[str, Any]:
        return legacy.vllm_identity(identity, self.lm.model_args, compat.published_config(self.lm))

    def keyed_decoding(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]:
        return legacy.vllm_decoding(decoding)

    def _sampling_params(self, settings: dict[str, Any]) -> Any:
        from vllm import SamplingParams

        eos = self.lm.tokenizer.decode(self.lm.eot_token_id) or getattr(self.lm.tokenizer, "eos_token", None)
        kwargs, until, budget = self.lm.modify_gen_kwargs(settings, eos=eos)
        stop = [string for string in ([eos] if self.think_end else until) if string]
        return SamplingParams(max_tokens=budget, stop=stop, **kwargs)

    def _run(self, batch: Sequence[Item]) -> list[Reply]:
        # `generate_until` would sort by length, which parts the questions of a context, and keeps only the text.
        parameters = []
        for item in batch:
            settings = self._settings(item.request.decoding) | {"max_gen_toks": item.request.max_tokens}
            if settings["do_sample"]:
                settings["seed"] = self._seed(item)
            parameters.append(self._sampling_params(settings))
        outputs = compat.vllm_generate(self.engine, [item.ids for item in batch], parameters)
        return [self._read(output, item.request) for item, output in zip(batch, outputs, strict=True)]

    def _read(self, output: Any, request: Request) -> Reply:
        made = output.outputs[0]
        if made.finish_reason in ("abort", "error"):
            return Reply(failure="error", detail=f"vLLM ended the request with `{made.finish_reason}`.")
        cached = getattr(output, "num_cached_tokens", None) or 0
        usage = {"completion_tokens": len(made.token_ids), "cached_tokens": cached}
        return Reply(self._apply_stops(made.text, request), made.finish_reason, usage)

    def _apply_stops(self, text: str, request: Request) -> str:
        """As in the harness, stop strings are held back while the model reasons, and apply to what follows."""
        reasoning, end, answer = text.rpartition(self.think_end) if self.think_end else ("", "", text)
        until = request.decoding.get("until") or []
        for stop in filter(None, [until] if isinstance(until, str) else until):
            answer = answer.partition(stop)[0]
        return reasoning + end + answer

    def _check_scoring(self) -> None:
        likelihood.check_tokenizer(self.lm.tokenizer, "Add tokenizer_mode=hf to --model_args, or name a `tokenizer`.")
        if "logits" in self.lm.model_args.get("logprobs_mode", ""):
            raise LongcodeError("CodeReach needs log-probabilities. Leave `logprobs_mode` out of --model_args.")
        rows = self._engine_setting("scheduler_config", "max_num_batched_tokens", 0)
        if rows * len(self.lm.tokenizer) > _MANY_LOGITS:
            self.warn(
                f"vLLM sets no memory aside for the logits of the {rows:,} prompt tokens that it reads at once. If it "
                "runs out of memory, add max_num_batched_tokens=2048 to --model_args."
            )

    def _score(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        skips_contexts = self._can_skip_contexts()
        # The prefix cache is sure to hold one window.
        most_tokens = (self.window or 0) if skips_contexts else math.inf
        batch: dict[int, Reading] = {}
        for index, request in enumerate(requests):
            reading = self._tokenize(request)
            if not self.fits(request, len(reading.ids)):
                yield index, too_long(request, len(reading.ids), self.window)
                continue
            tokens = sum(len(one.ids) for one in (*batch.values(), reading))
            if batch and (len(batch) >= self.batch_size or tokens > most_tokens):
                yield from score_batch(self.engine, batch, skips_contexts)
                batch = {}
            batch[index] = reading
        if batch:
            yield from score_batch(self.engine, batch, skips_contexts)

    def _can_skip_contexts(self) -> bool:
        from vllm import SamplingParams

        has_cache = self._engine_setting("cache_config", "enable_prefix_caching")
        keeps_state = not self._drops_shared_state() and not self._engine_setting("model_config", "is_hybrid")
        return bool(has_cache and keeps_state and hasattr(SamplingParams, "skip_reading_prefix_cache"))
