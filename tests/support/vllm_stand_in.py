"""A recording stand-in for the packages `vllm` and `ray`, under the harness's real `VLLM` class.

It follows vLLM 0.32, or 0.36, in what the prefix cache may serve and in which log-probabilities are computed.
"""

import importlib.metadata
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

from lm_eval_longcode.core.tokens import common_length

BLOCK = 16


class SamplingParams(SimpleNamespace):
    temperature, seed = 1.0, None  # vLLM's own defaults
    prompt_logprobs = prompt_logprob_start = skip_reading_prefix_cache = None


class StandIn:
    """Set `answer` or `logprobs`, which take a prompt's ids. `engines` gets each engine that is built."""

    def __init__(self, monkeypatch, tokenizer, version="0.32.0"):
        self.tokenizer, self.version, self.engines = tokenizer, version, []
        self.answer, self.logprobs = lambda ids: "No.", lambda ids: [(-1.0, -1.0)] * (len(ids) - 1)
        self.tokenizer_mode, self.is_hybrid, self.has_ray = "auto", False, False
        modules = {
            "vllm": {"LLM": self._build, "SamplingParams": SamplingParams, "TokensPrompt": dict},
            "vllm.engine.arg_utils": {"EngineArgs": lambda **_: SimpleNamespace(create_model_config=dict)},
            "vllm.lora.request": {"LoRARequest": lambda name, number, path: SimpleNamespace(lora_path=path)},
            "vllm.lora.utils": {"get_adapter_absolute_path": str},
            "vllm.renderers.hf": {"resolve_chat_template": lambda tokenizer, **_: tokenizer.chat_template},
            "vllm.tokenizers": {"get_tokenizer": lambda *_, **__: self.tokenizer},
            "ray": {"remote": self._remote, "get": list, "shutdown": lambda: setattr(self, "has_ray", False)},
        }
        for name, members in modules.items():
            module = ModuleType(name)
            vars(module).update(members, __spec__=ModuleSpec(name, None), __version__=version)
            monkeypatch.setitem(sys.modules, name, module)
        installed = importlib.metadata.version
        with monkeypatch.context() as patch:
            patch.setattr(importlib.metadata, "version", lambda name: "0.32.0" if name == "vllm" else installed(name))
            harness_module = importlib.import_module("lm_eval.models.vllm_causallms")
        # These are imported once, and so hold the names of the first test's stand-in.
        monkeypatch.setattr(harness_module, "LLM", self._build)
        monkeypatch.setattr(harness_module, "get_tokenizer", modules["vllm.tokenizers"]["get_tokenizer"])
        monkeypatch.setattr("lm_eval_longcode.backends.vllm.vllm", sys.modules["vllm"])

    @property
    def requests(self):
        """The ids and the settings of each prompt."""
        return [request for engine in self.engines for call in engine.calls for request in call]

    def _build(self, **arguments):
        self.engines.append(Engine(self, **arguments))
        return self.engines[-1]

    def _remote(self, num_gpus):
        def start(actor):
            self.has_ray = True
            return SimpleNamespace(generate=SimpleNamespace(remote=actor.generate))

        return lambda cls: SimpleNamespace(remote=lambda *arguments: start(cls(*arguments)))


class Engine:
    """It counts the tokens that it `read`, and the `logit_rows` that it computed for prompts."""

    def __init__(self, vllm, max_model_len=None, enable_prefix_caching=True, **_):
        self._vllm, self.calls, self.read, self.logit_rows = vllm, [], 0, 0
        self._seen, self._caches = [], enable_prefix_caching
        length = {None: 8192, -1: 7000}.get(max_model_len, max_model_len)
        model = SimpleNamespace(max_model_len=length, tokenizer_mode=vllm.tokenizer_mode)
        cache = SimpleNamespace(enable_prefix_caching=enable_prefix_caching)
        config = SimpleNamespace(model_config=model, cache_config=cache)
        self.llm_engine = SimpleNamespace(model_config=model, vllm_config=config)

    def get_tokenizer(self):
        return self._vllm.tokenizer

    def generate(self, prompts, sampling_params, **_):
        self.calls.append(list(zip((prompt["prompt_token_ids"] for prompt in prompts), sampling_params, strict=True)))
        return [self._answer(*request) for request in self.calls[-1]]

    def _answer(self, ids, settings):
        is_scored, is_new = settings.prompt_logprobs is not None, self._vllm.version >= "0.34"
        if settings.prompt_logprob_start is not None and not is_new:
            raise ValueError("prompt_logprob_start requires prompt_logprob_token_ids.")
        start, limit = settings.prompt_logprob_start or 0, len(ids) - 1
        if not self._caches or (is_scored and settings.skip_reading_prefix_cache is not False):
            limit = 0
        elif is_scored and is_new:
            limit = start
        cached = max((self._hit(ids[:limit], earlier) for earlier in self._seen), default=0)
        self._seen.append(ids)
        self.read += len(ids) - cached
        made = SimpleNamespace(text=self._vllm.answer(ids), token_ids=[0] * 3, finish_reason="stop")
        output = SimpleNamespace(outputs=[made], num_cached_tokens=cached)
        if is_scored:
            self.logit_rows += len(ids) - max(start, cached)
            scores = self._vllm.logprobs(ids)
            scores[:cached] = [(-1.0, -1.0)] * cached  # The rows of cached tokens hold nonsense.
            rows = [_row(token, *score) for token, score in zip(ids[1:], scores, strict=True)]
            output.prompt_logprobs = [None] * (start + 1) + rows[start:]
        return output

    def _hit(self, ids, earlier):
        """A sliding-window or recurrent layer's state is kept only at the last block of a prompt."""
        hit, last = common_length(ids, earlier) // BLOCK * BLOCK, (len(earlier) - 1) // BLOCK * BLOCK
        return hit if not self._vllm.is_hybrid else last if hit >= last else 0


def _row(token, own, best):
    return {token: SimpleNamespace(logprob=own)} | ({} if own == best else {-1: SimpleNamespace(logprob=best)})
