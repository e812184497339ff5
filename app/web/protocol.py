"""uvicorn's HTTP protocol, with a limit on a request's head, and with an answer's head and body sent in one packet.

uvicorn keeps a head of any size in memory, before a key is asked for. It also writes an answer's parts separately, and
the second system call, and the caller's second wake-up, cost more than scoring does.
"""

import asyncio
import json
from http import HTTPStatus
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 2**10


class OnePacketProtocol(HttpToolsProtocol):
    _held = 0
    """Bytes that have come since the parser last handed on a head or a part of a body."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _JoiningTransport(transport, self.loop))

    def data_received(self, data: bytes) -> None:
        while len(data) > (room := MAX_HEAD_BYTES - self._held):
            self._held = MAX_HEAD_BYTES
            super().data_received(data[:room])
            data = data[room:]
            if self.transport.is_closing():
                return
            if self._held:
                detail = f"The URL and headers are over the limit of {MAX_HEAD_BYTES:,} bytes. Shorten them."
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "head_too_large", detail)
                return
        self._held += len(data)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(HTTPStatus.BAD_REQUEST, "malformed", "This is not valid HTTP/1.1. Check the URL and the headers.")

    def _refuse(self, status: HTTPStatus, code: str, detail: str) -> None:
        # Spelt out, because `app.web.problems` loads the metrics, which the server must first set up.
        problem = {"type": "about:blank", "title": status.phrase, "status": status, "code": code, "detail": detail}
        body = json.dumps(problem | {"errors": []})
        headers = f"content-type: application/problem+json\r\ncontent-length: {len(body)}\r\nconnection: close"
        self.transport.write(f"HTTP/1.1 {status.value} {status.phrase}\r\n{headers}\r\n\r\n{body}".encode())
        self.transport.close()


class _JoiningTransport:
    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        elif data.startswith(b"HTTP/1.1 200 "):
            self._head = data
            self._loop.call_soon(self._flush)  # In case no body follows at once.
            return
        self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")
