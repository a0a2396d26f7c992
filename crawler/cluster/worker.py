"""A worker's side of the protocol: lease tasks, execute them, and publish the results."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from redis import RedisError

from crawler.cluster import protocol, tasks
from crawler.cluster.connection import (
    check_server,
    connect_to_redis,
    get_redis_time,
    raise_if_permanent,
    redact_redis_url,
)
from crawler.cluster.protocol import (
    FIELD,
    GROUP,
    RESULTS,
    TASKS,
    CrawlConfig,
    FetchRequest,
    FetchResponse,
)
from crawler.cluster.spool import Spool

DEFAULT_BATCH = 32
_HEARTBEAT_SECONDS = 1.0
_RETRY_SECONDS = 0.2


class Worker:
    def __init__(
        self, url: str, batch: int, spool: Spool, log_message: Callable[[str], None]
    ) -> None:
        self.name = f"{os.uname().nodename}-{os.getpid()}"
        self.outcome_counts: Counter[str] = Counter()
        self.fetched_bytes = 0
        self.leased_ids: set[bytes] = set()
        """The stream's ids of tasks that are running, or whose results are not yet published."""
        self.error: Exception | None = None
        """A failure of this machine. Once it is set, results are discarded and leases expire."""
        self._url, self._batch_size = url, batch
        self._spool, self._log_message = spool, log_message
        self._redis = connect_to_redis(url)
        self._started_at = time.monotonic()
        self._pages_per_second = 0.0
        self._crawl_key = spool.unfinished_crawl
        self._running_tasks: set[asyncio.Task[None]] = set()
        self._finished_results: list[tuple[bytes, protocol.ResultMessage]] = []
        self._spooled_messages: list[tuple[Path, bytes, list[bytes]]] = []
        self._has_results, self._has_capacity = asyncio.Event(), asyncio.Event()

    async def run(
        self,
        prepare: Callable[[CrawlConfig], None],
        fetch: Callable[[FetchRequest], Awaitable[FetchResponse]],
    ) -> None:
        """Process tasks until the crawl has ended."""
        self._fetch = fetch
        self._spooled_messages = [
            (path, message, []) for path, message in self._spool.read_pending()
        ]
        last_message, is_server_checked = None, False
        try:
            while True:
                status = "Waiting for a master."
                try:
                    if not is_server_checked:
                        await check_server(self._url, self._redis)
                        is_server_checked = True
                    config = await self._read_config()
                    if config and config.ended_at is None:
                        prepare(config)
                        if last_message != config.crawl_key:
                            self._log_message(f"Working as {self.name}.")
                        last_message = self._crawl_key = config.crawl_key
                        self._spool.set_unfinished_crawl(config.crawl_key)
                        await self._process_tasks(config)
                        continue
                    if config and await self._is_own_crawl(config):
                        break
                except (RedisError, OSError) as error:
                    raise_if_permanent(self._url, error)
                    is_server_checked = False
                    status = f"Waiting for Redis at {redact_redis_url(self._url)}."
                if last_message != status:
                    self._log_message(last_message := status)
                await asyncio.sleep(_RETRY_SECONDS)
            self._spool.set_unfinished_crawl(None)
            for path, _, _ in self._spooled_messages:
                path.unlink(missing_ok=True)
        finally:
            for running_task in self._running_tasks:
                running_task.cancel()
            await self._redis.aclose()

    async def _read_config(self) -> CrawlConfig | None:
        encoded_config: Any = await self._redis.get(protocol.CRAWL_CONFIG)
        return protocol.decode_crawl_config(encoded_config) if encoded_config else None

    async def _is_own_crawl(self, ended_config: CrawlConfig) -> bool:
        """Return False if the crawl ended before this worker started: it waits for the next."""
        started_at = await get_redis_time(self._redis) - (time.monotonic() - self._started_at)
        return (
            ended_config.crawl_key == self._crawl_key or (ended_config.ended_at or 0) >= started_at
        )

    async def _process_tasks(self, config: CrawlConfig) -> None:
        """Lease and execute tasks until the crawl's config differs from `config`."""
        await self._publish_results()
        try:
            await tasks.wait_first_completed(
                self._lease_tasks(config), self._run_publish_loop(), self._send_heartbeats(config)
            )
        except RedisError as error:
            raise_if_permanent(self._url, error)
            if await self._read_config() == config:
                await asyncio.sleep(_RETRY_SECONDS)  # the master is recreating the stream

    async def _lease_tasks(self, config: CrawlConfig) -> None:
        # A read that was cancelled, or whose connection failed, may have leased tasks unseen.
        self._start_tasks(await self._redis.xreadgroup(GROUP, self.name, {TASKS: "0"}))
        while True:
            self._has_capacity.clear()
            capacity = min(self._batch_size, config.max_batch) - len(self.leased_ids)
            if capacity <= 0:
                await self._has_capacity.wait()
                continue
            self._start_tasks(
                await self._redis.xreadgroup(
                    GROUP, self.name, {TASKS: ">"}, count=capacity, block=1000
                )
            )

    def _start_tasks(self, streams: Any) -> None:
        for entry_id, fields in streams[0][1] if streams else []:
            if entry_id in self.leased_ids or not fields:
                continue
            try:
                message = protocol.decode(fields.get(FIELD, b""), protocol.TaskMessage)
            except protocol.BadMessageError as error:
                self._log_message(f"A task was dropped: {error}.")
                continue
            self.leased_ids.add(entry_id)
            running_task = asyncio.create_task(self._execute_task(entry_id, message))
            self._running_tasks.add(running_task)
            running_task.add_done_callback(self._running_tasks.discard)

    async def _execute_task(self, entry_id: bytes, message: protocol.TaskMessage) -> None:
        response = await self._fetch_safely(message.request)
        if self.error:
            return
        self.outcome_counts[response.outcome] += 1
        self.fetched_bytes += response.size
        self._finished_results.append((entry_id, protocol.ResultMessage(message.key, response)))
        self._has_results.set()

    async def _fetch_safely(self, request: FetchRequest) -> FetchResponse:
        """Never raises: a task without a result would stay leased for ever."""
        reason = "its worker received a URL that is not HTTP or HTTPS"
        if request.url.startswith(("http://", "https://")):
            try:
                return await self._fetch(request)
            except Exception as error:
                reason = f"its worker failed ({type(error).__name__})"
        return protocol.make_worker_error(reason)

    async def _run_publish_loop(self) -> None:
        while await self._has_results.wait():
            self._has_results.clear()
            await self._publish_results()

    async def _publish_results(self) -> None:
        if self._finished_results:
            message = protocol.encode([result for _, result in self._finished_results])
            self._spooled_messages.append(
                (
                    self._spool.write_message(message),
                    message,
                    [e for e, _ in self._finished_results],
                )
            )
            self._finished_results = []
        while self._spooled_messages:
            path, message, entry_ids = self._spooled_messages[0]
            async with self._redis.pipeline() as pipeline:
                pipeline.xadd(RESULTS, {FIELD: message})
                # The crawl may end before the next periodic heartbeat.
                pipeline.hset(protocol.WORKERS, self.name, self._encode_heartbeat())
                if entry_ids:
                    pipeline.xack(TASKS, GROUP, *entry_ids)
                    pipeline.xdel(TASKS, *entry_ids)
                await pipeline.execute()
            del self._spooled_messages[0]
            path.unlink(missing_ok=True)
            self.leased_ids.difference_update(entry_ids)
            self._has_capacity.set()

    def _encode_heartbeat(self) -> bytes:
        crawl_key, page_count = self._crawl_key or "", self.outcome_counts.total()
        return protocol.encode(
            protocol.Heartbeat(
                crawl_key, self.name, page_count, self._pages_per_second, time.time()
            )
        )

    async def _send_heartbeats(self, config: CrawlConfig) -> None:
        previous_time, previous_count = time.monotonic(), self.outcome_counts.total()
        while await self._read_config() == config:
            now, page_count = time.monotonic(), self.outcome_counts.total()
            self._pages_per_second = round((page_count - previous_count) / (now - previous_time), 1)
            await self._redis.hset(protocol.WORKERS, self.name, self._encode_heartbeat())
            if self.leased_ids:  # claiming them again renews their leases
                await self._redis.xclaim(
                    TASKS, GROUP, self.name, 0, list(self.leased_ids), justid=True
                )
            previous_time, previous_count = now, page_count
            await asyncio.sleep(min(_HEARTBEAT_SECONDS, config.lease_timeout / 4))
