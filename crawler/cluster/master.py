"""The master's side of the protocol: send tasks, receive results, and reassign expired leases.

Redis holds nothing that `_pending_tasks` can't recreate, so after any error all is sent again.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
from redis import RedisError
from scrapy.statscollectors import StatsCollector
from xxhash import xxh3_128_hexdigest

from crawler.cluster import protocol, tasks
from crawler.cluster.connection import (
    check_server,
    connect_to_redis,
    get_redis_time,
    probe_write,
    raise_if_permanent,
    redact_redis_url,
)
from crawler.cluster.protocol import (
    FIELD,
    GROUP,
    RESULTS,
    TASKS,
    WORKERS,
    FetchRequest,
    FetchResponse,
)
from index_store.errors import SitesiftError
from index_store.utils.formatting import format_iso_time

DEFAULT_MAX_BATCH = 256
_ATTEMPTS_BEFORE_QUARANTINE = 2
_MAX_DELIVERY_ATTEMPTS = 4
_MONITOR_SECONDS = 0.5
_ENDED_CONFIG_TTL_SECONDS = 7 * 86_400


class MasterListener(Protocol):
    workers: list[dict[str, Any]]
    log_message: Callable[..., None]

    def fail(self, error: Exception) -> None: ...


@dataclass
class _PendingTask:
    request: FetchRequest
    response: asyncio.Future[FetchResponse]
    expired_lease_count: int = 0


class Master:
    def __init__(
        self,
        url: str,
        config: protocol.CrawlConfig,
        listener: MasterListener,
        stats: StatsCollector,
    ) -> None:
        self._url, self._config, self._listener, self._stats = url, config, listener, stats
        self._redis = connect_to_redis(url)
        self._pending_tasks: dict[str, _PendingTask] = {}
        self._unsent_keys: list[str] = []
        self._has_unsent = asyncio.Event()
        self._quarantined_keys: list[str] = []
        """Tasks whose workers died. Only one is out at a time, to find the one that kills."""
        self._last_heartbeats: dict[bytes, tuple[bytes, float]] = {}
        self._main_task: asyncio.Task[None] | None = None

    async def fetch(self, request: FetchRequest) -> FetchResponse:
        self._main_task = self._main_task or asyncio.create_task(self._run())
        encoded = msgspec.msgpack.encode((self._config.crawl_key, request), order="deterministic")
        key = xxh3_128_hexdigest(encoded)
        if key not in self._pending_tasks:
            self._pending_tasks[key] = _PendingTask(
                request, asyncio.get_running_loop().create_future()
            )
            self._enqueue_key(key)
        return await self._pending_tasks[key].response

    async def close(self, is_complete: bool, has_failed: bool) -> None:
        if self._main_task:
            await tasks.cancel_tasks(self._main_task)
        with suppress(RedisError, OSError):
            async with asyncio.timeout(5 if is_complete else 0.5):
                if is_complete:
                    await self._update_workers()
                    await self._publish_end()
                elif not has_failed:
                    await self._redis.xtrim(TASKS, 0, approximate=False)
                await self._redis.aclose()

    def _enqueue_key(self, key: str) -> None:
        self._unsent_keys.append(key)
        self._has_unsent.set()

    async def _run(self) -> None:
        try:
            await self._run_with_reconnect()
        except Exception as error:
            self._listener.fail(error)

    async def _run_with_reconnect(self) -> None:
        is_outage_reported = False
        while True:
            try:
                await check_server(self._url, self._redis)
                await self._reset_streams()
                if is_outage_reported:
                    self._listener.log_message("Redis is back.")
                is_outage_reported = False
                await tasks.wait_first_completed(
                    self._send_tasks(), self._receive_results(), self._monitor_cluster()
                )
            except (RedisError, OSError) as error:
                raise_if_permanent(self._url, error)
                if not is_outage_reported:
                    self._listener.log_message(
                        f"Waiting for Redis at {redact_redis_url(self._url)}."
                    )
                is_outage_reported = True
            await asyncio.sleep(_MONITOR_SECONDS)

    async def _reset_streams(self) -> None:
        async with self._redis.pipeline() as pipeline:
            pipeline.delete(TASKS)
            pipeline.xgroup_create(TASKS, GROUP, "0", mkstream=True)
            pipeline.set(protocol.CRAWL_CONFIG, protocol.encode(self._config))
            await pipeline.execute()
        self._unsent_keys = [k for k in self._pending_tasks if k not in self._quarantined_keys[1:]]
        self._has_unsent.set()

    async def _send_tasks(self) -> None:
        while await self._has_unsent.wait():
            self._has_unsent.clear()
            keys, self._unsent_keys = self._unsent_keys, []
            async with self._redis.pipeline(transaction=False) as pipeline:
                for key in keys:
                    if task := self._pending_tasks.get(key):
                        message = protocol.TaskMessage(key, task.request)
                        pipeline.xadd(TASKS, {FIELD: protocol.encode(message)})
                await pipeline.execute()

    async def _receive_results(self) -> None:
        while True:
            streams: Any = await self._redis.xread({RESULTS: "0"}, count=64, block=2000)
            for _, entries in streams:
                # Deleted first, or a malformed message would be read again for ever.
                await self._redis.xdel(RESULTS, *(entry_id for entry_id, _ in entries))
                for _, fields in entries:
                    self._handle_results(fields.get(FIELD, b""))

    def _handle_results(self, message: bytes) -> None:
        try:
            for result in protocol.decode_results(message):
                if task := self._pending_tasks.get(result.key):
                    response = protocol.validate_response(task.request, result.response)
                    self._complete_task(result.key, response)
        except protocol.BadMessageError as error:
            self._listener.log_message(f"A worker's message was dropped: {error}.")
            raise RedisError from None  # its tasks were acknowledged, so they must be sent again

    def _complete_task(self, key: str, response: FetchResponse) -> None:
        if (task := self._pending_tasks.pop(key, None)) and not task.response.done():
            task.response.set_result(response)
        if key in self._quarantined_keys:
            was_sent = key == self._quarantined_keys[0]
            self._quarantined_keys.remove(key)
            if was_sent and self._quarantined_keys:
                self._enqueue_key(self._quarantined_keys[0])

    async def _monitor_cluster(self) -> None:
        while True:
            await asyncio.sleep(_MONITOR_SECONDS)
            stored: Any = await self._redis.get(protocol.CRAWL_CONFIG)
            if stored is None:
                raise RedisError("its data is lost")
            if protocol.decode_crawl_config(stored).crawl_key != self._config.crawl_key:
                raise SitesiftError(
                    "Another crawl has taken this Redis database. Give each crawl its own, "
                    "such as redis://host:6379/1, and run this one again."
                )
            await probe_write(self._redis)  # workers exit if Redis is full, so no result would come
            await self._reclaim_expired_leases()
            await self._update_workers()

    async def _reclaim_expired_leases(self) -> None:
        timeout_ms = int(self._config.lease_timeout * 1000)
        claimed: Any = await self._redis.xautoclaim(TASKS, GROUP, "master", timeout_ms, count=1000)
        entries = {entry_id: fields for entry_id, fields in claimed[1] if fields}
        if not entries:
            return
        await self._redis.xack(TASKS, GROUP, *entries)
        await self._redis.xdel(TASKS, *entries)
        for fields in entries.values():
            try:
                key = protocol.decode(fields.get(FIELD, b""), protocol.TaskMessage).key
            except protocol.BadMessageError:
                raise RedisError from None  # its key is unknown, so all tasks are sent again
            if task := self._pending_tasks.get(key):
                self._stats.inc_value("sitesift/cluster/reclaimed")
                task.expired_lease_count += 1
                self._redeliver_task(key, task.expired_lease_count)

    def _redeliver_task(self, key: str, attempt_count: int) -> None:
        if attempt_count >= _MAX_DELIVERY_ATTEMPTS:
            message = f"it was set aside, as {attempt_count} workers died while they held it"
            self._complete_task(key, protocol.make_worker_error(message))
            return
        if attempt_count >= _ATTEMPTS_BEFORE_QUARANTINE and key not in self._quarantined_keys:
            self._quarantined_keys.append(key)
        if key not in self._quarantined_keys[1:]:
            self._enqueue_key(key)

    async def _update_workers(self) -> None:
        workers = []
        stored: Any = await self._redis.hgetall(WORKERS)
        for name, message in sorted(stored.items()):
            if message != self._last_heartbeats.get(name, (None,))[0]:
                self._last_heartbeats[name] = message, time.time()
            with suppress(protocol.BadMessageError):
                heartbeat = protocol.decode(message, protocol.Heartbeat)
                received_at = self._last_heartbeats[name][1]
                if heartbeat.crawl_key == self._config.crawl_key:
                    workers.append(
                        {
                            "name": heartbeat.name,
                            "pages": heartbeat.page_count,
                            "rate": heartbeat.rate if time.time() - received_at < 3 else 0.0,
                            "last_contact": format_iso_time(received_at),
                        }
                    )
        self._listener.workers = workers

    async def _publish_end(self) -> None:
        self._config.ended_at = await get_redis_time(self._redis)
        encoded = protocol.encode(self._config)
        await self._redis.set(protocol.CRAWL_CONFIG, encoded, ex=_ENDED_CONFIG_TTL_SECONDS)
        await self._redis.delete(TASKS, RESULTS, WORKERS)
