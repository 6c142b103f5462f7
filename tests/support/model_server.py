"""An OpenAI-style server whose replies a test decides."""

import json

from lm_eval_longcode.backends.api.trials import TRIAL
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.suites import KINDS
from tests.support.http import DROP, Response, Server

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def chat(content, finish="stop", usage=None, **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    return Response({"choices": [choice], "usage": usage})


def refusal(message, status=400, headers=None):
    return Response({"error": {"message": message}}, status, headers or {})


def first_prompt(payload):
    return next(message["content"] for message in payload["messages"] if message["role"] == "user")


def samples_of(kinds, limit, dataset=None, length=None):
    samples = []
    for kind in kinds:
        source = open_dataset(str(dataset or KINDS[kind].suite.default_dataset))
        samples += map(source.load, [entry for entry in source.entries(kind) if length in (None, entry.length)][:limit])
    return samples


def oracle(samples):
    references = {sample.prompt: sample.reference for sample in samples}
    return lambda payload: references[first_prompt(payload)]


class ModelServer(Server):
    """`answer(payload)` gives a reply's text, a Response or DROP. `card` is what else `/models` tells.

    Trial requests are kept in `trials`, and answered as an honest server would, unless `answers_trials` is set.
    """

    def __init__(self, answer, window=None, answers_trials=False, **card):
        super().__init__()
        self.answer, self.window, self.answers_trials, self.card = answer, window, answers_trials, card
        self.payloads, self.trials = [], []

    def respond(self, method, path, headers, body):
        if path == "/v1/models" and (self.window or self.card):
            return Response({"data": [{"id": "m", "max_model_len": self.window, **self.card}]})
        if method != "POST" or not path.startswith("/v1/"):
            return refusal("no such page", 404)
        payload = json.loads(body)
        is_trial = TRIAL.encode() in body or payload.get("prompt", [])[: len(TRIAL)] == list(TRIAL.encode())
        (self.trials if is_trial else self.payloads).append(payload)
        if is_trial and not self.answers_trials:
            return chat("5", usage={"prompt_tokens": len(body) // 3})
        answer = self.answer(payload)
        if answer is DROP or isinstance(answer, Response):
            return answer
        if path == "/v1/completions":
            return Response({"choices": [{"index": 0, "text": answer, "finish_reason": "stop"}]})
        return chat(answer)

    def args(self, more="", backend="local-chat-completions", model="m"):
        path = {"local-completions": "completions", "anthropic-chat": "messages"}.get(backend, "chat/completions")
        return ["--model", backend, "--model_args", f"model={model},base_url={self.url}/v1/{path},{more}".rstrip(",")]
