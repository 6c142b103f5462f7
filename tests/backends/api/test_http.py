"""What the HTTP client keeps from one request to the next, and what it takes from the environment."""

import base64
import json
import socket
import ssl
import subprocess
import threading

import pytest

from lm_eval_longcode.backends.api.transport import HttpClient
from lm_eval_longcode.errors import LongcodeError
from tests.backends.api.support import ask, connect, question, statuses
from tests.support.http import Response, Server
from tests.support.model_server import ModelServer, chat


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
    return [client.post({"text": text}, {}).body for text in texts]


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


@pytest.mark.parametrize(("given", "least", "most"), [("", 1200, 10_000), ("timeout=300", 300, 300)])
def test_a_reply_may_be_silent_for_twenty_minutes_on_a_line_that_is_kept_alive(monkeypatch, given, least, most):
    waits, recv = [], socket.socket.recv

    def watched(line, *arguments):
        waits.append((line.gettimeout(), line.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
        return recv(line, *arguments)

    monkeypatch.setattr(socket.socket, "recv", watched)
    with ModelServer(lambda payload: "No.") as server:
        ask(connect(server, given), question())
    assert least <= waits[-1][0] <= most and waits[-1][1]


@pytest.mark.parametrize(
    ("url", "key"), [(None, "k"), ("localhost:8000", "k"), ("http://127.0.0.1:x/", "k"), ("http://127.0.0.1:9", "k\nk")]
)
def test_a_wrong_address_or_key_is_refused_before_any_request(url, key):
    with pytest.raises(LongcodeError):
        HttpClient(url, {"Authorization": key}, True, 5)


def test_a_secure_connection_serves_many_requests(tmp_path):
    key, certificate, threads = tmp_path / "key.pem", tmp_path / "certificate.pem", []
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ModelServer(lambda payload: threads.append(threading.current_thread()) or "Yes.")  # one a connection
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    with server:
        assert statuses(ask(connect(server, f"ca_cert_path={certificate}"), *[question()] * 5)) == ["ok"] * 5
    assert len(set(threads)) == 1


def test_a_server_that_hangs_up_after_a_reply_costs_the_next_request_no_try():
    with ModelServer(lambda payload: chat("Yes.")._replace(hangs_up=True)) as server:
        assert statuses(ask(connect(server, "max_retries=1"), question(), question())) == ["ok", "ok"]
