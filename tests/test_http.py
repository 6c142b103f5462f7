"""What the HTTP client keeps from one request to the next, and what it takes from the environment."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lm_eval_longcode.run.api.http import HttpClient


class Echo(BaseHTTPRequestHandler):
    """Answers with what it was sent, and sets a cookie as a load balancer does."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"path": self.path, "payload": payload, **self.headers}).encode()
        self.send_response(307 if self.path == "/moved" else 200)
        self.send_header("Location", "/here")
        self.send_header("Set-Cookie", f"replica={len(payload['text'])}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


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
