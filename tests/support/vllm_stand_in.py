"""A recording stand-in for the `vllm` package, under the harness's real `VLLM` class."""

import importlib.metadata
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

from lm_eval_longcode.core.tokens import common_length


class SamplingParams(SimpleNamespace):
    temperature, seed, prompt_logprobs, skip_reading_prefix_cache = 1.0, None, None, None  # vLLM's own defaults


class StandIn:
    """Set `tokenizer`, and `answer` or `logprobs`, which take a prompt's ids. `calls` gets lists of (ids, settings)."""

    def __init__(self, monkeypatch, tokenizer):
        self.tokenizer, self.answer, self.calls = tokenizer, lambda ids: "No.", []
        self.tokenizer_mode, self.is_hybrid = "auto", False
        modules = {
            "vllm": {"LLM": self._engine, "SamplingParams": SamplingParams, "TokensPrompt": dict},
            "vllm.lora.request": {"LoRARequest": None},
            "vllm.renderers.hf": {"resolve_chat_template": lambda tokenizer, **_: tokenizer.chat_template},
            "vllm.tokenizers": {"get_tokenizer": lambda *_, **__: self.tokenizer},
        }
        for name, members in modules.items():
            module = ModuleType(name)
            vars(module).update(members, __spec__=ModuleSpec(name, None))
            monkeypatch.setitem(sys.modules, name, module)
        version = importlib.metadata.version
        with monkeypatch.context() as patch:
            patch.setattr(importlib.metadata, "version", lambda name: "0.32.0" if name == "vllm" else version(name))
            harness_module = importlib.import_module("lm_eval.models.vllm_causallms")
        # It is imported once, and so holds the names of the first test's stand-in.
        monkeypatch.setattr(harness_module, "LLM", self._engine)
        monkeypatch.setattr(harness_module, "get_tokenizer", modules["vllm.tokenizers"]["get_tokenizer"])

    @property
    def requests(self):
        return [request for call in self.calls for request in call]

    def _engine(self, max_model_len=None, prefix_cache_retention_interval=0, **_):
        model = SimpleNamespace(
            max_model_len={None: 8192, -1: 7000}.get(max_model_len, max_model_len),
            tokenizer_mode=self.tokenizer_mode,
            is_hybrid=self.is_hybrid,
        )
        cache = SimpleNamespace(
            prefix_cache_retention_interval=prefix_cache_retention_interval, enable_prefix_caching=True
        )
        engine = SimpleNamespace(
            model_config=model, vllm_config=SimpleNamespace(model_config=model, cache_config=cache)
        )
        return SimpleNamespace(llm_engine=engine, generate=self._generate, get_tokenizer=lambda: self.tokenizer)

    def _generate(self, prompts, sampling_params, **_):
        ids = [prompt["prompt_token_ids"] for prompt in prompts]
        self.calls.append(list(zip(ids, sampling_params, strict=True)))
        made = [SimpleNamespace(text=self.answer(one), token_ids=[0] * 3, finish_reason="stop") for one in ids]
        outputs = [SimpleNamespace(outputs=[output], num_cached_tokens=0) for output in made]
        for output, (one, settings) in zip(outputs, self.calls[-1], strict=True):
            if settings.prompt_logprobs is not None:
                self._add_logprobs(output, one, settings)
        return outputs

    def _add_logprobs(self, output, ids, settings):
        """As in vLLM, the rows of the tokens that the prefix cache served hold nonsense."""
        if settings.skip_reading_prefix_cache is False:
            earlier = [other for call in self.calls[:-1] for other, _ in call]
            output.num_cached_tokens = max(common_length(ids[:-1], other) for other in earlier) // 16 * 16
        scores = self.logprobs(ids)
        scores[: output.num_cached_tokens] = [(-1.0, -1.0)] * output.num_cached_tokens
        output.prompt_logprobs = [None]
        for token, (own, best) in zip(ids[1:], scores, strict=True):
            output.prompt_logprobs.append({-1: SimpleNamespace(logprob=best), token: SimpleNamespace(logprob=own)})
