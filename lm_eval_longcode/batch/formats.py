"""The files of prompts that we write, and the files of replies that we read. docs/batch.md describes them."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.batch.prompts import Pending
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.run.api.responses import Response

log = logging.getLogger("lm_eval.longcode")
MakeLine = Callable[[Pending, bool], Mapping[str, Any]]  # from a sample, and whether others share its context


class BatchFormat(NamedTuple):
    max_requests: int  # in a file
    max_bytes: int
    open: Callable[[str | None, Setup], MakeLine]  # from the model's name; it refuses what the format cannot hold


def _open_plain(model: str | None, setup: Setup) -> MakeLine:
    if settings := sorted(setup.decoding):
        raise LongcodeError(f"The jsonl format has no place for `{settings[0]}`. Set it where you run the prompts.")
    return lambda pending, is_shared: pending.prompt()._asdict()


def _open_openai(model: str | None, setup: Setup) -> MakeLine:
    from lm_eval_longcode.harness.offline import openai_bodies

    body = openai_bodies(_needed(model), setup)
    return lambda pending, is_shared: {
        "custom_id": pending.id,
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": body(pending.request(), is_shared),
    }


def _open_anthropic(model: str | None, setup: Setup) -> MakeLine:
    from lm_eval_longcode.harness.offline import anthropic_bodies

    # A live run leaves the temperature out once it is refused. A batch has no second try.
    decoding = {"temperature": None, **setup.decoding}
    body = anthropic_bodies(_needed(model), replace(setup, decoding=decoding))
    if decoding["temperature"] is None:
        log.warning("Anthropic's current API refuses `temperature`, so it is left out. Replies will be sampled.")
    return lambda pending, is_shared: {
        "custom_id": pending.id,
        "params": body(replace(pending.request(), decoding=decoding), is_shared),
    }


def _needed(model: str | None) -> str:
    if not model:
        raise LongcodeError("Each request of a provider's batch names its model. Give it with --model.")
    return model


FORMATS = {
    "jsonl": BatchFormat(50_000, 200_000_000, _open_plain),
    "openai-batch": BatchFormat(50_000, 200_000_000, _open_openai),
    # Its limit of 256 MB is of the request that holds the lines, so some room is left.
    "anthropic-batch": BatchFormat(100_000, 250_000_000, _open_anthropic),
}


def read_result(line: Any) -> tuple[str, Response] | None:
    """Return a line's id, and its result as the response that a live request would have got. None if it is none."""
    match line:
        case {"custom_id": str(given_id), "result": {"type": "succeeded", "message": message}}:
            return given_id, _response(message)
        case {"custom_id": str(given_id), "result": {"type": str(outcome)} as result}:
            return given_id, _response({"error": result.get("error") or f"The request is {outcome}."})
        case {"custom_id": str(given_id), "response": {"status_code": int(status)} as response}:
            return given_id, _response(response.get("body") or {"error": line.get("error")}, status)
        case {"custom_id": str(given_id), "error": error} if error:
            return given_id, _response({"error": error})
        case {"id": str(given_id), "reply": str(reply)} if not line.get("error"):
            choice = {"message": {"content": reply}, "finish_reason": line.get("finish_reason") or "stop"}
            return given_id, _response({"choices": [choice], "usage": line.get("usage"), "model": line.get("model")})
        case {"id": str(given_id), "reply": None} | {"id": str(given_id), "error": str() | dict()}:
            return given_id, _response({"error": line.get("error") or "The reply is null."})
    return None


def _response(body: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(body))
