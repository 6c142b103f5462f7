"""A recording stand-in for the `vllm` package, under the harness's real `VLLM` class."""

import importlib.metadata
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace


def SamplingParams(temperature=1.0, seed=None, **settings):  # with vLLM's own defaults
    return SimpleNamespace(temperature=temperature, seed=seed, **settings)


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
        cache = SimpleNamespace(prefix_cache_retention_interval=prefix_cache_retention_interval)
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
            if getattr(settings, "prompt_logprobs", None) is not None:
                scores = [SimpleNamespace(logprob=own, rank=1 + (own < best)) for own, best in self.logprobs(one)]
                output.prompt_logprobs = [None, *({token: score} for token, score in zip(one[1:], scores, strict=True))]
        return outputs
