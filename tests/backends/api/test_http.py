"""What the HTTP client keeps from one request to the next, and what it takes from the environment."""

import base64
import json

import pytest

from lm_eval_longcode.backends.api.transport import HttpClient
from tests.support.http import Response, Server


class Echo(Server):
    """Answers with what it was sent, and sets a cookie as a load balancer does."""

    def respond(self, method, path, headers, body):
        payload = json.loads(body)
        added = {"Location": "/here", "Set-Cookie": f"replica={len(payload['text'])}"}
        return Response({"path": path, "payload": payload, **headers}, 307 if path == "/moved" else 200, added)


@pytest.fixture
def address():
    with Echo() as server:
        yield server.url.removeprefix("http://")


def exchange(url, *texts, headers=None):
    client = HttpClient(url, headers or {}, True, 5)
    return [json.loads(client.post({"text": text}).text) for text in texts]


def test_each_request_has_its_own_body_the_key_and_the_latest_cookie(address):
    seen = exchange(f"http://{address}/here", "long é", "a", "again", headers={"Authorization": "Bearer k"})
    assert [request["payload"]["text"] for request in seen] == ["long é", "a", "again"]
    assert [request.get("Cookie") for request in seen] == [None, "replica=6", "replica=1"]
    assert {request["Authorization"] for request in seen} == {"Bearer k"}


def test_a_redirect_and_a_password_in_the_address_are_followed(address):
    for request in exchange(f"http://me:secret@{address}/moved", "a", "b"):
        assert request["path"] == "/here"
        assert request["Authorization"] == f"Basic {base64.b64encode(b'me:secret').decode()}"


@pytest.mark.parametrize("is_exempt", [False, True])
def test_the_environments_proxy_is_used(address, monkeypatch, is_exempt):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1" if is_exempt else "")
    monkeypatch.setenv("http_proxy", f"http://{address}")
    (request,) = exchange(f"http://{address}/here", "a")
    assert request["path"] == ("/here" if is_exempt else f"http://{address}/here")  # A proxy gets the whole address.
