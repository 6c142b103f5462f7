"""The HTTP server on loopback that the tests and the benchmarks script."""

import json
import threading
import time
from collections.abc import Mapping
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple, TypeVar

DROP = object()
AnyServer = TypeVar("AnyServer", bound="Server")


class Response(NamedTuple):
    body: object
    status: int = 200
    headers: Mapping[str, str] = {}
    drips: bool = False  # sends a byte now and then, and never ends
    hangs_up: bool = False  # closes the connection a moment later, without saying that it will


class Server:
    def __init__(self) -> None:
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle_any(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                response = outer.respond(self.command, self.path, self.headers, body)
                if not isinstance(response, Response):
                    self.close_connection = True
                    return
                data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
                try:
                    self.send_response(response.status)
                    for key, value in {"Content-Type": "application/json", **response.headers}.items():
                        self.send_header(key, value)
                    self.send_header("Content-Length", str(10_000 if response.drips else len(data)))
                    self.end_headers()
                    for _ in range(10_000 if response.drips else 0):
                        self.wfile.write(b" ")
                        time.sleep(0.1)
                    self.wfile.write(b"" if self.command == "HEAD" else data)
                    if response.hangs_up:
                        time.sleep(0.2)
                        self.close_connection = True
                except OSError:
                    self.close_connection = True

            do_GET = do_HEAD = do_POST = do_PUT = handle_any

            def log_message(self, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def respond(self, method: str, path: str, headers: Message, body: bytes) -> object:
        """Return a Response, or DROP to break the connection."""
        raise NotImplementedError

    def __enter__(self: AnyServer) -> AnyServer:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *args: object) -> None:
        self._server.shutdown()
        self._server.server_close()
