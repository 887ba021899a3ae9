"""Blocking HTTP, on the standard library, which a short-lived process can afford to import."""

import io
import os
import socket
import ssl
import time
import weakref
from collections import deque
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any

from ..core.reasons import Reason
from .base import JudgeError
from .endpoint import MAX_RESPONSE_BYTES, Endpoint, Response

_MAX_IDLE = 32
_KEEP_ALIVE_SECONDS = 120
_Pool = deque[tuple[HTTPConnection, int, float]]  # with its process, and when it was last used


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


class _TimedReader(io.RawIOBase):
    """Reads a socket until a deadline. A socket's own timeout starts afresh with every byte."""

    def __init__(self, sock: socket.socket, deadline: float) -> None:
        self._sock = sock
        self._raw = sock.makefile("rb", buffering=0)
        self._deadline = deadline

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._sock.settimeout(_left(self._deadline))
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


def _close_all(pool: _Pool) -> None:
    while pool:
        pool.pop()[0].close()


class SyncTransport:
    """A pool of kept-alive connections for any number of threads."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: _Pool = deque()
        self._tls: ssl.SSLContext | None = None
        self._prefix, self._headers = endpoint.url.path, endpoint.headers
        if endpoint.proxy and endpoint.url.scheme == "http":
            self._prefix, self._headers = endpoint.base_url, self._headers | endpoint.proxy_headers
        weakref.finalize(self, _close_all, self._idle)

    def send(self, method: str, path: str, body: bytes | None, timeout: float) -> Response:
        """One request, with no retry and no redirect."""
        deadline = time.monotonic() + timeout
        connection = self._reuse() or self._open()

        def respond(sock: socket.socket, *args: Any, **kwargs: Any) -> HTTPResponse:
            reader: Any = _TimedReader(sock, deadline)
            return HTTPResponse(reader, *args, **kwargs)

        connection.response_class = respond  # type: ignore[assignment]
        reusable = False
        try:
            if connection.sock is None:
                connection.timeout = _left(deadline)
                connection.connect()
            connection.sock.settimeout(_left(deadline))
            connection.request(method, self._prefix + path, body, self._headers)
            with connection.getresponse() as response:
                content = response.read(MAX_RESPONSE_BYTES + 1)
                if response.length and len(content) <= MAX_RESPONSE_BYTES:
                    raise ConnectionError  # the body stopped short
                reusable = response.isclosed() and not response.will_close
            headers = {name.lower(): value for name, value in response.getheaders()}
            return Response(response.status, headers, content)
        except HTTPException:
            raise JudgeError(Reason.NETWORK) from None
        finally:
            if reusable and len(self._idle) < _MAX_IDLE:
                self._idle.append((connection, os.getpid(), time.monotonic()))
            else:
                connection.close()

    def prepare(self) -> None:
        """Load the trusted certificates, which takes tens of milliseconds. Sends nothing."""
        if self._tls is None and self._endpoint.url.scheme == "https":
            self._tls = ssl.create_default_context()

    def close(self) -> None:
        """Close the idle connections."""
        _close_all(self._idle)

    def _reuse(self) -> HTTPConnection | None:
        while True:
            try:
                connection, pid, used = self._idle.pop()
            except IndexError:
                return None
            fresh = time.monotonic() - used < _KEEP_ALIVE_SECONDS
            if pid == os.getpid() and fresh and _is_quiet(connection.sock):
                return connection
            connection.close()

    def _open(self) -> HTTPConnection:
        url, proxy = self._endpoint.url, self._endpoint.proxy
        secure = url.scheme == "https"
        host, port = str(url.hostname), url.port or (443 if secure else 80)
        if proxy and proxy.scheme != "http":  # http.client cannot speak TLS to a proxy
            raise JudgeError(Reason.NETWORK)
        address = (str(proxy.hostname), proxy.port or 80) if proxy else (host, port)
        if not secure:
            return HTTPConnection(*address)
        self.prepare()
        connection = HTTPSConnection(*address, context=self._tls)
        if proxy:
            connection.set_tunnel(host, port, self._endpoint.proxy_headers)
        return connection


def _is_quiet(sock: socket.socket) -> bool:
    """Whether an idle connection is still open. A closed one has something to read."""
    try:
        sock.setblocking(False)
        sock.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
    return False
