"""Puts requests to a server through the harness's real model class and our adapter, with no dataset."""

import json

from lm_eval.api.registry import get_model
from lm_eval.utils import simple_parse_args_string

from lm_eval_longcode.backends.api import open_api
from lm_eval_longcode.core.exchange import Request
from tests.support import STORED
from tests.support.http import Response

CASES = [json.loads(line) for line in (STORED / "server_responses.jsonl").read_text().splitlines()]


def case(start):
    (found,) = (case for case in CASES if case["case"].startswith(start))
    return Response(found["body"], found["status"])


def connect(server, *more, **named):
    _, name, _, arguments = server.args(*more, **named)
    return open_api(get_model(name).create_from_arg_string(arguments), simple_parse_args_string(arguments), 1234)


def question(tokens=100, name="q", budget=100, **fields):
    """A prompt that begins with `name`, and has four characters for each of the dataset's tokens."""
    text = name.ljust(4 * tokens, ".")
    return Request([{"role": "user", "content": text}], budget, known_tokens=tokens, **fields)


def ask(backend, *requests):
    replies = dict(backend.generate(requests))
    return [replies[index] for index in range(len(requests))]


def statuses(replies):
    return [reply.failure or "ok" for reply in replies]
