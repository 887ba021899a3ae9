"""HTTP for event loops, on aiohttp."""

import asyncio
from collections.abc import AsyncGenerator

import aiohttp

from ..core.reasons import Reason
from .base import JudgeError
from .endpoint import MAX_RESPONSE_BYTES, Endpoint, Response

_NO_TIMEOUT = aiohttp.ClientTimeout()  # the reviewer's deadline cancels the request
_KEEP_ALIVE_SECONDS = 120
_Owner = AsyncGenerator[aiohttp.ClientSession, None]


async def _own_session() -> _Owner:
    # A loop closes its async generators when it shuts down or when they are collected. That closes
    # the session for those who never call `aclose`.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS)
    async with aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar()
    ) as session:
        yield session


class AsyncTransport:
    """Keeps one session for each event loop, unless it is given one."""

    def __init__(self, endpoint: Endpoint, session: aiohttp.ClientSession | None) -> None:
        self._endpoint = endpoint
        self._given = session
        self._proxy = endpoint.proxy and endpoint.proxy.geturl()
        self._own: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, _Owner]] = {}

    async def send(self, method: str, path: str, body: bytes | None) -> Response:
        """One request, with no retry and no redirect."""
        session = self._given or await self._session()
        try:
            async with session.request(
                method,
                self._endpoint.base_url + path,
                data=body,
                headers=self._endpoint.headers,
                proxy=self._proxy,
                timeout=_NO_TIMEOUT,
                allow_redirects=False,
                raise_for_status=False,
                auto_decompress=False,
            ) as response:
                content = bytearray()
                while len(content) <= MAX_RESPONSE_BYTES and not response.content.at_eof():
                    content += await response.content.readany()
                return Response(response.status, response.headers, bytes(content))
        except aiohttp.ClientError:
            raise JudgeError(Reason.NETWORK) from None

    async def aclose(self) -> None:
        """Close the running loop's session."""
        if held := self._own.pop(asyncio.get_running_loop(), None):
            await held[1].aclose()

    async def _session(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        held = self._own.get(loop)
        if held is None or held[0].closed:
            for other in list(self._own):
                if other.is_closed():
                    self._own.pop(other, None)
            owner = _own_session()
            held = self._own[loop] = (await anext(owner), owner)
        return held[0]
