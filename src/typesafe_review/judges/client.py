"""A JSON client for one endpoint, async and blocking. Each transport loads when it is needed."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from .endpoint import Endpoint
from .protocol import decode, encode

if TYPE_CHECKING:
    import aiohttp

    from .async_transport import AsyncTransport
    from .sync_transport import SyncTransport


class Client:
    """Posts JSON and returns JSON, or raises `JudgeError`."""

    def __init__(self, endpoint: Endpoint, session: aiohttp.ClientSession | None = None) -> None:
        self.endpoint = endpoint
        self._session = session
        self._async: AsyncTransport | None = None
        self._sync: SyncTransport | None = None
        if "asyncio" in sys.modules:  # import aiohttp now, and not inside the first deadline
            self._async_transport()

    async def post(self, path: str, request: object) -> dict[str, Any]:
        """Post on the running loop. The caller cancels it when time is up."""
        return decode(await self._async_transport().send("POST", path, encode(request)))

    def post_sync(self, path: str, request: object, timeout: float) -> dict[str, Any]:
        """Post without a loop."""
        return decode(self.sync_transport().send("POST", path, encode(request), timeout))

    def sync_transport(self) -> SyncTransport:
        """The blocking transport."""
        if self._sync is None:
            from .sync_transport import SyncTransport

            self._sync = SyncTransport(self.endpoint)
        return self._sync

    async def connect(self, path: str) -> None:
        """Open a connection with a GET, whatever its status."""
        await self._async_transport().send("GET", path, None)

    async def aclose(self) -> None:
        """Close our connections. A session that was passed in stays open."""
        if self._sync is not None:
            self._sync.close()
        if self._async is not None:
            await self._async.aclose()

    def _async_transport(self) -> AsyncTransport:
        if self._async is None:
            from .async_transport import AsyncTransport

            self._async = AsyncTransport(self.endpoint, self._session)
        return self._async
