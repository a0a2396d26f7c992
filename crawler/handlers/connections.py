"""One limit on open connections, idle ones included, for all of a crawl's aiohttp connectors."""

import asyncio
import resource
from typing import Any
from weakref import WeakKeyDictionary

import aiohttp
from aiohttp.client_proto import ResponseHandler
from scrapy.crawler import Crawler

_RESERVED_DESCRIPTORS = 48
"""For the catalog, child processes, DNS lookups and logs."""


class ConnectionLimiter:
    """Scrapy's limit is per connector, and a crawl has one for each scheme and address scope."""

    def __init__(self, configured_limit: int) -> None:
        soft_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        # Half, because Happy Eyeballs opens two sockets for a connection.
        available = max((soft_limit - _RESERVED_DESCRIPTORS) // 2, 1)
        self._limit = min(configured_limit or available, available)
        self.request_semaphore = asyncio.Semaphore(self._limit)
        self.connectors: list[aiohttp.TCPConnector] = []

    async def evict_idle_connections(self) -> None:
        """Close the least recently used idle connections that exceed the limit."""
        while self._count_connections() > self._limit:
            pools = [(c._conns, key) for c in self.connectors for key in c._conns]
            if not pools:
                return
            pool, key = min(pools, key=lambda entry: entry[0][entry[1]][0][1])
            protocol, _ = pool[key].popleft()
            if not pool[key]:
                del pool[key]
            protocol.abort()  # close() keeps the descriptor until the peer ends the TLS session
            await asyncio.sleep(0)  # the event loop closes the socket in its next iteration

    def _count_connections(self) -> int:
        return sum(len(c._acquired) + sum(map(len, c._conns.values())) for c in self.connectors)


class LimitedConnector(aiohttp.TCPConnector):
    def __init__(self, limiter: ConnectionLimiter, **options: Any) -> None:
        super().__init__(limit=0, **options)
        self._limiter = limiter
        limiter.connectors.append(self)

    async def _create_connection(self, *arguments: Any, **options: Any) -> ResponseHandler:
        await self._limiter.evict_idle_connections()  # `_acquired` already counts this one
        return await super()._create_connection(*arguments, **options)


_limiters: WeakKeyDictionary[Crawler, ConnectionLimiter] = WeakKeyDictionary()


def get_connection_limiter(crawler: Crawler, configured_limit: int) -> ConnectionLimiter:
    return _limiters.setdefault(crawler, ConnectionLimiter(configured_limit))
