"""Connection timeouts and limits. uvicorn has none for a connection that sends no request."""

import asyncio
import resource
import socket
import time
from collections.abc import Iterator
from typing import Any, cast, override

import uvicorn
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from index_store.web.executor import ClientState

IDLE_TIMEOUT_SECONDS = 10
BACKLOG = 2048
ACCEPT_BATCH_SIZE = 8
"""Small, so that idle connections are evicted before a burst uses every descriptor."""
_MAX_RESERVED_DESCRIPTORS = 512
_TICKS_PER_SECOND = 10


def get_client_state(scope: Scope) -> ClientState:
    return scope.get("state", {}).get("client") or ClientState()


class HttpProtocol(HttpToolsProtocol):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._client_state = ClientState()
        self.app_state = {**self.app_state, "client": self._client_state}
        self.active_at = time.monotonic()
        self.unsent_bytes = 0

    @property
    def is_idle(self) -> bool:
        """Whether it is waiting for the client to send a request or to read a response."""
        cycle = self.cycle
        return not cycle or cycle.response_complete or cycle.more_body or self.flow.write_paused

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        # The index needs descriptors too.
        if 0 < limit < len(self.connections) + min(limit // 2, _MAX_RESERVED_DESCRIPTORS):
            idle = _iter_idle_connections(self.server_state)
            min(idle, key=lambda connection: connection.active_at).abort_connection()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._client_state.is_disconnected = True
        super().connection_lost(exc)

    @override
    def on_response_complete(self) -> None:
        self.active_at = time.monotonic()
        super().on_response_complete()  # type: ignore[no-untyped-call, unused-ignore]

    def abort_connection(self) -> None:
        self.connections.discard(self)
        self.transport.abort()


def _iter_idle_connections(state: ServerState) -> Iterator[HttpProtocol]:
    return (c for c in cast(list[HttpProtocol], list(state.connections)) if c.is_idle)


class HttpServer(uvicorn.Server):
    @override
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(BACKLOG)  # asyncio has set it to ACCEPT_BATCH_SIZE

    @override
    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_SECOND == 0:
            now = time.monotonic()
            for connection in _iter_idle_connections(self.server_state):
                unsent_bytes = connection.transport.get_write_buffer_size()
                if unsent_bytes != connection.unsent_bytes:  # a slow download is not idle
                    connection.unsent_bytes, connection.active_at = unsent_bytes, now
                elif now - connection.active_at > IDLE_TIMEOUT_SECONDS:
                    connection.abort_connection()
        return await super().on_tick(counter)
