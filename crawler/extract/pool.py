"""Extraction in child processes, so that a crash or a hang fails only one page."""

import asyncio
import os
import signal
import socket
from collections import deque
from typing import cast

import msgspec

from crawler.extract.page import RawContent
from crawler.extract.process import LENGTH_PREFIX, SOCKET_BUFFER_BYTES, Result
from crawler.limits import MAX_EXTRACT_SECONDS
from crawler.utils import watchdog
from crawler.utils.resources import detect_exhaustion
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.errors import SitesiftError
from index_store.utils import subprocesses

_EXTRACTOR_MODULE = "crawler.extract.process"
_PROCESS_COUNT = max(2, min(os.process_cpu_count() or 1, 4))
"""At least two, so that one slow document does not block the others."""
_MAX_BACKLOG_BYTES = 16 * 2**20
_MAX_BACKLOG_PAGES = 128
_STALL_SECONDS = 0.5
_MAX_ATTEMPTS = 3
"""For a page whose extractor is killed, by the watchdog or by another process."""
_AFFINITY_BYTES = 2**19
"""Consecutive pages go to one extractor up to this backlog, to reduce wakeups."""
_BATCH_MIN_JOBS, _BATCH_SECONDS = 2, 0.04

_encode_into = msgspec.msgpack.Encoder().encode_into
_decode = msgspec.msgpack.Decoder(Result).decode


class ShutdownError(Exception):
    """The crawl is stopping, and this work is left for the next one."""


class _Extractor(asyncio.Protocol):
    def __init__(self, batch_results: bool) -> None:
        self._batch_results = batch_results
        self.jobs: deque[tuple[bytearray, asyncio.Future[Result]]] = deque()
        self.backlog_bytes = 0
        self.busy_since = 0.0
        self.error: SitesiftError | None = None
        self._attempt_count = 0
        self._stall: str | None = None
        self._watchdog_timer: asyncio.TimerHandle | None = None
        self._is_closed = False
        self._spawn_process()

    def _spawn_process(self) -> None:
        self._process, self._socket = subprocesses.start_child(_EXTRACTOR_MODULE)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)
        self._watchdog = watchdog.Watchdog(self._process.pid)
        self._connecting: asyncio.Task[object] | None = None
        self._transport: asyncio.Transport | None = None
        self._unsent: list[bytearray] = []
        self._received = bytearray()

    def submit(self, message: bytearray, result: asyncio.Future[Result]) -> None:
        if not self.jobs:
            self.busy_since = result.get_loop().time()
        self.jobs.append((message, result))
        self.backlog_bytes += len(message)
        if not self._watchdog_timer:
            self._schedule_watchdog()
        if not self._transport:
            self._connect()
            return
        if not self._unsent:
            result.get_loop().call_soon(self._send_messages, self._transport, self._unsent)
        self._unsent.append(message)

    def _schedule_watchdog(self) -> None:
        loop = asyncio.get_running_loop()
        self._watchdog_timer = loop.call_later(watchdog.CHECK_SECONDS, self._check_progress)

    def _check_progress(self) -> None:
        self._watchdog_timer = None
        if self.jobs and not self.error:
            if stall := self._watchdog.detect_stall():
                self._stall = stall
                self._process.kill()  # connection_lost respawns it
            self._schedule_watchdog()

    @staticmethod
    def _send_messages(transport: asyncio.Transport, messages: list[bytearray]) -> None:
        if not transport.is_closing():
            transport.writelines(messages)
        messages.clear()

    def _connect(self) -> None:
        if not self._connecting:
            connection = asyncio.get_running_loop().create_connection(
                lambda: self, sock=self._socket
            )
            self._connecting = asyncio.create_task(connection)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        for message, _ in self.jobs:
            self._transport.write(message)

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= LENGTH_PREFIX.size:
            end = LENGTH_PREFIX.size + LENGTH_PREFIX.unpack_from(received)[0]
            if len(received) < end:
                break
            self._finish_job(_decode(received[LENGTH_PREFIX.size : end]))
            del received[:end]
        if self._batch_results and len(self.jobs) > _BATCH_MIN_JOBS and self._transport:
            # The extractor has queued jobs, and reading results in batches costs less per page.
            self._transport.pause_reading()
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._transport.resume_reading)

    def _finish_job(self, outcome: Result) -> None:
        message, result = self.jobs.popleft()
        self.backlog_bytes -= len(message)
        self._attempt_count = 0
        self._watchdog.record_progress()
        self.busy_since = result.get_loop().time()
        if not result.done():
            result.set_result(outcome)

    def connection_lost(self, error: Exception | None) -> None:
        if self._is_closed:
            return
        subprocesses.kill_child(self._process)
        stall, self._stall = self._stall, None
        if self.jobs:
            self._handle_interrupted_job(stall)
        if self.error:
            return
        try:
            self._spawn_process()
        except OSError as spawn_error:
            self.error = detect_exhaustion(spawn_error) or SitesiftError(
                f"Can't start an extractor: {spawn_error.strerror}. Run the same command again."
            )
        else:
            self._connect()

    def _handle_interrupted_job(self, stall: str | None) -> None:
        """A job that stays in `jobs` is sent to the next process."""
        self._attempt_count += 1
        status = self._process.returncode
        if status == -signal.SIGPROF:
            message = f"extraction timed out after {MAX_EXTRACT_SECONDS} s of CPU time"
            self._finish_job(Reason(Outcome.TOO_LARGE, ReasonCode.CONTENT, message))
        elif status == -signal.SIGKILL and self._attempt_count < _MAX_ATTEMPTS:
            return
        elif stall:
            self.error = SitesiftError(
                f"An extractor {stall}, after {_MAX_ATTEMPTS - 1} restarts. What was fetched is "
                "stored: run the same command again."
            )
        else:
            self._finish_job(
                Reason(Outcome.FAILED, ReasonCode.CONTENT, "its content crashed the extractor")
            )

    def close(self) -> None:
        self._is_closed = True
        subprocesses.kill_child(self._process)
        if self._transport:
            self._transport.abort()  # discard unread results, whose jobs are cleared below
        elif not self._connecting:
            self._socket.close()
        for _, result in self.jobs:
            if not result.done():
                result.set_exception(ShutdownError())
        self.jobs.clear()


def prestart_extractors() -> None:
    for _ in range(_PROCESS_COUNT):
        subprocesses.prestart_child(_EXTRACTOR_MODULE)


class ExtractorPool:
    def __init__(self, *, batch_results: bool = False) -> None:
        """`batch_results` trades latency for CPU time: use it if no fetch awaits a result."""
        self._extractors = [_Extractor(batch_results) for _ in range(_PROCESS_COUNT)]
        self._is_closed = False

    @property
    def is_full(self) -> bool:
        return all(
            extractor.backlog_bytes > _MAX_BACKLOG_BYTES or len(extractor.jobs) > _MAX_BACKLOG_PAGES
            for extractor in self._extractors
        )

    def check_health(self) -> None:
        """Raise SitesiftError if an extractor can't be respawned. Its jobs wait until `close`."""
        for extractor in self._extractors:
            if extractor.error:
                raise extractor.error

    async def extract(self, source: RawContent) -> Result:
        if self._is_closed:
            raise ShutdownError
        loop = asyncio.get_running_loop()
        result: asyncio.Future[Result] = loop.create_future()
        message = bytearray(LENGTH_PREFIX.size)
        _encode_into(source, message, LENGTH_PREFIX.size)
        LENGTH_PREFIX.pack_into(message, 0, len(message) - LENGTH_PREFIX.size)
        stall_cutoff = loop.time() - _STALL_SECONDS
        least_loaded = min(
            self._extractors,
            key=lambda e: (
                e.backlog_bytes and e.busy_since < stall_cutoff,
                e.backlog_bytes // _AFFINITY_BYTES,
            ),
        )
        least_loaded.submit(message, result)
        return await result

    def close(self) -> None:
        self._is_closed = True
        for extractor in self._extractors:
            extractor.close()
