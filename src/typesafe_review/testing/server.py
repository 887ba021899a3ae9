"""A System One server on loopback, for tests that need real sockets."""

import asyncio
import json
import socket
import ssl
import struct
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple, Self

from aiohttp import web

from ..core.questions import question_from_dict
from .judge import Request, Script, payload_for


class Reply(NamedTuple):
    """A response to send as it is."""

    status: int
    body: bytes = b"{}"
    headers: Mapping[str, str] = {"Content-Type": "application/json"}


def _error(status: int, kind: str) -> Reply:
    return Reply(status, json.dumps({"detail": {"error_type": kind}}).encode())


_PAGE = {"Content-Type": "text/html"}
_REPLIES = {
    "null": Reply(200, b"null"),
    "list": Reply(200, b"[]"),
    "answers_list": Reply(200, b'{"answers": []}'),
    "answers_empty": Reply(200, b'{"answers": {}}'),
    "html": Reply(200, b"<html>Welcome</html>", _PAGE),
    "auth": _error(401, "authentication_error"),
    "firewall": Reply(403, b"<html>Blocked</html>", _PAGE | {"cf-ray": "0"}),
    "too_large": _error(400, "max_tokens_exceeded"),
    "rate_limit": _error(429, "rate_limit_error"),
    "server_error": _error(500, "internal_error"),
    "overloaded": _error(529, "system_overloaded"),
}
FAULTS = (*_REPLIES, "echo", "huge", "reset", "hang", "drip")
Fault = str | Reply | None


class FakeServer:
    """Runs in a thread for the length of a `with` block, at `url`.

    `answers` is a script, as for `ScriptedJudge`. `fault` is one of `FAULTS` or a `Reply`. It and
    `delay` can be functions of the request's number, from 0, and all three can change at any time.
    `requests` and `headers` keep what arrived, and `connections` each client address.
    """

    def __init__(
        self,
        answers: Script | None = None,
        *,
        fault: Fault | Callable[[int], Fault] = None,
        delay: float | Callable[[int], float] = 0.0,
        model: str = "scripted",
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.answers = answers
        self.fault = fault
        self.delay = delay
        self.model = model
        self.url = ""
        self.requests: list[Request] = []
        self.headers: list[Mapping[str, str]] = []
        self.connections: set[object] = set()
        self._tls = tls

    def __enter__(self) -> Self:
        started: Future[Callable[[], object]] = Future()
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        self._thread = threading.Thread(
            target=asyncio.run, args=(self._serve(listener, started),), daemon=True
        )
        self._thread.start()
        self._stop = started.result(timeout=30)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stop()
        self._thread.join()

    async def _serve(self, listener: socket.socket, started: Future[Callable[[], object]]) -> None:
        app = web.Application(client_max_size=32 * 1024 * 1024)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await runner.setup()
        await web.SockSite(runner, listener, ssl_context=self._tls, backlog=1024).start()
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        started.set_result(lambda: loop.call_soon_threadsafe(stop.set))
        await stop.wait()
        await runner.cleanup()

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        self.connections.add(http.get_extra_info("peername"))
        if http.path.endswith("/v1/models"):
            return web.json_response({"models": [{"name": self.model}]})
        if not http.path.endswith("/v1/systemone"):
            raise web.HTTPNotFound
        try:
            request = _read(await http.json())
        except (ValueError, TypeError, KeyError):
            return _send(_error(400, "api_usage_error"))
        number = len(self.requests)
        self.requests.append(request)
        self.headers.append(http.headers)
        fault = self.fault(number) if callable(self.fault) else self.fault
        await asyncio.sleep(self.delay(number) if callable(self.delay) else self.delay)
        if isinstance(fault, str):
            return await _misbehave(fault, http)
        if fault is not None:
            return _send(fault)
        return web.json_response(
            payload_for(request, self.answers, self.model),
            headers={"x-typesafe-request-id": f"req_{number:032x}"},
        )


def _read(body: dict[str, Any]) -> Request:
    if set(body) != {"model", "state", "questions"} or body["state"] is None:
        raise ValueError("the service takes these three fields and no other")
    questions = {id: question_from_dict(wire) for id, wire in body["questions"].items()}
    return Request(body["state"], questions)


def _send(reply: Reply) -> web.Response:
    return web.Response(status=reply.status, body=reply.body, headers=reply.headers)


async def _misbehave(fault: str, http: web.Request) -> web.StreamResponse:
    if fault == "echo":  # a real 422 can quote the state
        return web.json_response({"detail": [{"input": await http.json()}]}, status=422)
    if fault == "huge":
        return _send(Reply(200, b'{"answers": {}, "padding": "%b"}' % (b"x" * 10_000_000)))
    if fault == "hang":
        await asyncio.Event().wait()
    if fault == "drip":
        response = web.StreamResponse()
        await response.prepare(http)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.05)
    if fault == "reset" and http.transport:
        linger = struct.pack("ii", 1, 0)
        http.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        http.transport.abort()
        return web.Response()
    return _send(_REPLIES[fault])
