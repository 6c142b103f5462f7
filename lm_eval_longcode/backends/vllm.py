"""The adapter for `--model vllm`. Importing it needs vLLM."""

import functools
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import vllm
from packaging.version import Version

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends import identity, likelihood
from lm_eval_longcode.backends.base import WaveSize
from lm_eval_longcode.backends.engine import Engine, Item
from lm_eval_longcode.backends.likelihood import Reading, TokenScore
from lm_eval_longcode.backends.prompts import INDENTED_CODE, LocalPrompter, refuse_format
from lm_eval_longcode.backends.replicas import Replicas
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.errors import LongcodeError

_ONE_TOKEN: dict[str, Any] = {"temperature": 0, "max_tokens": 1, "detokenize": False}


class Call(NamedTuple):
    ids: list[int]
    parameters: Any  # vLLM's `SamplingParams`
    context: int = 0  # so many of the tokens are first sent alone, which leaves their state in the prefix cache


class VllmBackend(Engine):
    def __init__(self, lm: Any, arguments: Mapping[str, Any], seed: int) -> None:
        overrides = lm.model_args.get("hf_overrides")
        changed = SimpleNamespace(**overrides.get("text_config", overrides)) if isinstance(overrides, dict) else None
        super().__init__(lm, arguments, seed, changed)
        # 1 is the default of the harness's command. vLLM makes its own batches.
        self.batch_size = math.inf if lm.batch_size in ("auto", 1) else lm.batch_size
        self.model_seed = lm.model_args["seed"]
        self.wave_size = WaveSize(*(limit * lm.data_parallel_size for limit in WaveSize()))
        self.first_batch_size *= lm.data_parallel_size
        self._replicas = Replicas(lm.data_parallel_size)
        self._actors: list[Any] = []
        self._caches_prefixes = self._engine_setting("cache_config", "enable_prefix_caching") is not False

    @functools.cached_property
    def window(self) -> int | None:
        if self.lm.max_length > 0:
            return int(self.lm.max_length)
        # With max_model_len=-1, vLLM takes as much as fits its memory.
        if self.lm.data_parallel_size > 1:
            raise LongcodeError("With data_parallel_size, max_model_len=-1 leaves the window unknown. Give a number.")
        return int(self._engine_setting("model_config", "max_model_len"))

    def _engine_setting(self, section: str, name: str) -> Any:
        """Read vLLM's own configuration. With data parallelism this process has no engine, but only its arguments."""
        if self.lm.data_parallel_size > 1:
            return self.lm.model_args.get(name)
        return getattr(getattr(self.lm.model.llm_engine.vllm_config, section), name, None)

    def _make_prompter(self, **more: Any) -> LocalPrompter:
        own = super()._make_prompter(template=self.lm.hf_chat_template)
        if own.template or self.lm.data_parallel_size > 1:
            return own
        # The engine chooses its tokenizer by the architecture, and so has DeepSeek's format.
        return super()._make_prompter(tokenizer=self.lm.model.get_tokenizer())

    def check(self, setup: Setup) -> None:
        mode = self._engine_setting("model_config", "tokenizer_mode")
        if setup.options.chat_template == "auto" and not self.prompter.template and mode not in ("auto", "hf", "slow"):
            raise refuse_format(f"only vLLM's server can apply it (tokenizer_mode {mode})")
        is_enabled = self.lm.model_args.get("enable_lora_embedding_modules") or not _is_at_least("0.35")
        if self._adapts_embeddings() and not is_enabled:
            raise LongcodeError(
                "vLLM would skip what the adapter changes in the embeddings or `lm_head`. Add "
                "enable_lora_embedding_modules=True to --model_args, or merge the adapter into the model."
            )
        super().check(setup)
        try:
            self._sampling_params(Request([], 1, setup.decoding), 0)
        except (TypeError, ValueError) as error:
            raise LongcodeError(f"vLLM refuses a setting in gen_kwargs ({error}). Correct or remove it.") from None

    @functools.cached_property
    def _adapter_folder(self) -> str | None:
        if self.lm.lora_request is None:
            return None
        from vllm.lora.utils import get_adapter_absolute_path

        return str(get_adapter_absolute_path(self.lm.lora_request.lora_path))

    def _adapts_embeddings(self) -> bool:
        file = Path(self._adapter_folder or "", "adapter_config.json")
        config = json.loads(file.read_bytes()) if self._adapter_folder and file.is_file() else {}
        return bool(re.search("embed|lm_head", f"{config.get('target_modules')} {config.get('modules_to_save')}"))

    def cache_advice(self) -> str:
        if not self._caches_prefixes:
            return "Prefix caching is off. Add enable_prefix_caching=True to --model_args."
        return "The KV cache may be too small to keep a context. Raise gpu_memory_utilization, or lower max_num_seqs."

    def _describe_model(self) -> object:
        given = self.lm.model_args
        files = identity.checkpoint(given["model"], given["revision"], given.get("download_dir"))
        adapter = self._adapter_folder and identity.checkpoint(self._adapter_folder)
        trial = None
        if not self.arguments and self.lm.data_parallel_size == 1:  # The user's own code may have put new weights in.
            ids = self._encode(INDENTED_CODE)
            ((_, output),) = self._ask([Call(ids, vllm.SamplingParams(prompt_logprobs=1, **_ONE_TOKEN))], [0])
            trial = [row[token].logprob for token, row in zip(ids[1:], output.prompt_logprobs[1:], strict=True)]
        return [identity.engine_arguments(given), files, adapter, identity.tokenizer_hash(self.lm.tokenizer), trial]

    def _ask(self, calls: Sequence[Call], ranks: Sequence[int]) -> list[tuple[int, Any]]:
        """Return for each call how many tokens were cached before it, and vLLM's output."""
        if self.lm.data_parallel_size == 1:
            return _generate(self.lm.model, calls, self.lm.lora_request)
        import ray

        if not self._actors:  # The harness would build the engines anew for each call, with empty caches.
            actor = ray.remote(num_gpus=self.lm.tensor_parallel_size)(_Replica)
            self._actors = [actor.remote(self.lm.model_args) for _ in range(self.lm.data_parallel_size)]
        shares = {rank: [call for call, own in zip(calls, ranks, strict=True) if own == rank] for rank in set(ranks)}
        pending = [self._actors[rank].generate.remote(share, self.lm.lora_request) for rank, share in shares.items()]
        outputs = dict(zip(shares, map(iter, ray.get(pending)), strict=True))
        return [next(outputs[rank]) for rank in ranks]

    def close(self) -> None:
        """Free the devices, since a stock task builds engines of its own."""
        if self._actors:
            import ray

            self._actors = []
            ray.shutdown()

    def _sampling_params(self, request: Request, seed: int) -> Any:
        settings = self._settings(request.decoding)
        given, _, _ = self.lm.modify_gen_kwargs(settings | ({"seed": seed} if settings["do_sample"] else {}))
        return vllm.SamplingParams(max_tokens=request.max_tokens, stop=self._stops(request), **given)

    def _run(self, batch: Sequence[Item]) -> list[Reply]:
        """`generate_until` would sort by length, which parts the questions of a context, and keeps only the text."""
        questions = Counter(item.request.group for item in batch if item.request.group and self._caches_prefixes)
        calls = []
        for item in batch:
            # Of sliding-window and recurrent layers, vLLM keeps only the state at a prompt's end.
            context = item.shared if questions.pop(item.request.group or "", 0) > 1 else 0
            calls.append(Call(item.ids, self._sampling_params(item.request, self._seed(item)), context))
        answers = self._ask(calls, self._replicas.deal([item.request for item in batch]))
        return [self._read(item.request, *answer) for item, answer in zip(batch, answers, strict=True)]

    def _read(self, request: Request, cached: int, output: Any) -> Reply:
        made = output.outputs[0]
        if made.finish_reason in ("abort", "error"):
            return Reply(failure="error", detail=f"vLLM ended the request with `{made.finish_reason}`.")
        usage = {"completion_tokens": len(made.token_ids), "cached_tokens": cached}
        return Reply(self._apply_stops(made.text, request), made.finish_reason, usage)

    def _check_scoring(self) -> None:
        likelihood.check_tokenizer(self.lm.tokenizer, "Add tokenizer_mode=hf to --model_args, or name a `tokenizer`.")
        given = self.lm.model_args
        if "logits" in given.get("logprobs_mode", "") or given.get("kv_sharing_fast_prefill"):
            raise LongcodeError(
                "CodeReach needs the prompt's true log-probabilities. Leave `logprobs_mode` and "
                "`kv_sharing_fast_prefill` out of --model_args."
            )
        if self._adapts_embeddings():
            raise LongcodeError(
                "vLLM cannot score a prompt with an adapter that changes the embeddings or `lm_head`. Merge the "
                "adapter into the model, or use --model hf."
            )

    def _score_readings(self, readings: Sequence[Reading], requests: Sequence[Request]) -> Iterator[Reply]:
        ranks = self._replicas.deal(requests)
        answers = self._ask([_scoring_call(reading, self._caches_prefixes) for reading in readings], ranks)
        for reading, rank, (_, output) in zip(readings, ranks, answers, strict=True):
            if (output.num_cached_tokens or 0) >= reading.positions[0]:  # An earlier text left targets in the cache.
                ((_, output),) = self._ask([_scoring_call(reading, uses_cache=False)], [rank])
            yield _read_scores(reading, output)


class _Replica:
    """An engine in a Ray actor. It is set up as the harness sets up its own."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        for name in [name for name in os.environ if name.startswith("VLLM_DP_")]:
            del os.environ[name]
        self._llm = vllm.LLM(**{key: item for key, item in arguments.items() if key != "distributed_executor_backend"})

    def generate(self, calls: Sequence[Call], adapter: Any) -> list[tuple[int, Any]]:
        return _generate(self._llm, calls, adapter)


def _generate(llm: Any, calls: Sequence[Call], adapter: Any) -> list[tuple[int, Any]]:
    """vLLM reads prompts in their order, so a context that stands just before its call is still in the cache."""
    sent = []
    for call in calls:
        if call.context:
            sent.append(Call(call.ids[: call.context], vllm.SamplingParams(**_ONE_TOKEN)))
        sent.append(call)
    prompts = [vllm.TokensPrompt(prompt_token_ids=call.ids) for call in sent]
    outputs = iter(llm.generate(prompts, [call.parameters for call in sent], use_tqdm=False, lora_request=adapter))
    answers = []
    for call in calls:
        first = next(outputs)
        answers.append((first.num_cached_tokens or 0, next(outputs) if call.context else first))
    return answers


def _is_at_least(version: str) -> bool:
    return Version(vllm.__version__).release >= Version(version).release


def _scoring_call(reading: Reading, uses_cache: bool) -> Call:
    """Ask so that vLLM reads the text once, and computes no logits for the context."""
    start, settings = reading.positions[0] - 1, _ONE_TOKEN | {"prompt_logprobs": 1}
    if _is_at_least("0.34"):  # Older versions refuse this use of the field.
        return Call(reading.ids, vllm.SamplingParams(prompt_logprob_start=start, **settings))
    if uses_cache and hasattr(vllm.SamplingParams, "skip_reading_prefix_cache"):
        return Call(reading.ids, vllm.SamplingParams(skip_reading_prefix_cache=False, **settings), start)
    return Call(reading.ids, vllm.SamplingParams(**settings))


def _read_scores(reading: Reading, output: Any) -> Reply:
    scores = {}
    try:
        for position in reading.positions:  # Counted from the end, since the context's rows may be missing.
            row = {token: entry.logprob for token, entry in output.prompt_logprobs[position - len(reading.ids)].items()}
            scores[position] = TokenScore.among(row.pop(reading.ids[position]), row.values())
    except (LookupError, TypeError, AttributeError):
        return Reply(failure="error", detail="vLLM gave no log-probabilities of the prompt's tokens.")
    return reading.reply(scores, {})
