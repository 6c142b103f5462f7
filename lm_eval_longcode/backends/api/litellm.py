"""The adapter for `--model litellm`, the harness's way to Gemini, Bedrock and other providers."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lm_eval_longcode.backends.api.chat import ChatBackend
from lm_eval_longcode.backends.api.responses import Response, join_events
from lm_eval_longcode.backends.api.transport import Client, ConnectionBroke, public_url, retry_after, within
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.harness import compat


class _LiteLlmClient:
    """Gives what litellm returns or raises the shape of an HTTP response, so that it is sorted as any other."""

    def __init__(self, litellm: Any, base_url: str | None, timeout: float) -> None:
        self._litellm, self._timeout = litellm, timeout
        self._address = {"api_base": base_url.removesuffix("/chat/completions")} if base_url else {}
        self.url = public_url(base_url) if base_url else "litellm"

    def post(self, payload: Mapping[str, Any]) -> Response:
        return within(self._timeout, lambda: self._complete(payload))

    def _complete(self, payload: Mapping[str, Any]) -> Response:
        arguments = {"timeout": self._timeout, "max_retries": 0, **self._address, **payload}
        try:
            made = self._litellm.completion(**arguments)
            body = join_events(chunk.model_dump() for chunk in made) if payload.get("stream") else made.model_dump()
            return Response(200, json.dumps(body, default=str))
        except Exception as error:  # litellm has a class for each status, and lets providers' own errors through.
            status = getattr(error, "status_code", None)
            if type(error).__name__ == "Timeout":
                raise TimeoutError from None
            if "Connection error" in str(error):
                raise ConnectionBroke from None
            headers = getattr(error, "litellm_response_headers", None) or {}
            body = json.dumps({"error": {"message": str(error), "code": getattr(error, "code", None)}}, default=str)
            return Response(status if isinstance(status, int) else 500, body, retry_after(headers))

    def redact(self, text: str) -> str:
        for name, value in os.environ.items():
            if name.endswith(("_KEY", "_TOKEN")) and len(value) > 7:
                text = text.replace(value, "[key]")
        return text


class LiteLlmBackend(ChatBackend):
    is_litellm = True
    streams_by_default = False  # With most providers, litellm passes off a stream that broke as a finished reply.

    def _make_client(self, url: str | None = None) -> Client:
        return _LiteLlmClient(compat.litellm_module(self.lm), self.lm.base_url, self.timeout)

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        # The harness has litellm drop, unseen, each field that a provider lacks. We need to know what was sent.
        litellm = compat.litellm_module(self.lm)
        dropped_before, litellm.drop_params = litellm.drop_params, False
        try:
            yield from super()._generate(requests)
        finally:
            litellm.drop_params = dropped_before
