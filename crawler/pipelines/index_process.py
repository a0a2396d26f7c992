"""The child process that keeps the Whoosh index up to date with the catalog."""

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait  # unlike select(), it accepts any descriptor number
from pathlib import Path

from crawler.utils.watchdog import Watchdog
from index_store.catalog.writer import CatalogWriter
from index_store.errors import SitesiftError
from index_store.store.io_errors import translate_write_errors
from index_store.utils import subprocesses
lazy from index_store.segments.index_writer import IndexWriter

# The interval between batches grows with the crawl's age, because small batches cost more merging.
_MIN_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS, _INTERVAL_GROWTH = 0.5, 3.0, 0.07
_FINALIZE, _INDEX_PENDING = b"F", b"C"
_DONE, _HEARTBEAT = b"done", b"\0"
_MAX_PATH_BYTES = 4096
_RESUME_ADVICE = "What was fetched is stored: run the same command again."


class IndexWriterProcess:
    def __init__(self, catalog: CatalogWriter) -> None:
        self._process, self._socket = subprocesses.start_child(__name__)
        directory = os.fsencode(catalog.directory).ljust(_MAX_PATH_BYTES, b"\0")
        with suppress(BrokenPipeError):  # poll reports its exit
            # It shares the lock, so no new writer starts until both processes have exited.
            socket.send_fds(self._socket, [directory], [catalog.lock.fileno()])
        self._watchdog = Watchdog(self._process.pid)

    def poll(self, timeout: float = 0) -> bool:
        """True once it has finished. Raises SitesiftError if it has failed."""
        if not wait([self._socket], timeout):
            if stall := self._watchdog.detect_stall():
                raise SitesiftError(f"The index writer {stall}. {_RESUME_ADVICE}")
            return False
        try:
            received = self._socket.recv(2**16)
        except ConnectionResetError:  # it was killed with a command unread
            received = b""
        message = received.lstrip(_HEARTBEAT)
        if received and not message:
            self._watchdog.record_progress()
            return False
        if message != _DONE:
            raise SitesiftError(
                message.decode(errors="surrogateescape")
                or f"The index writer was killed, perhaps for lack of memory. {_RESUME_ADVICE}"
            )
        return True

    def finish(self, *, optimize: bool, should_abort: Callable[[], bool]) -> bool:
        """Wait until every commit is searchable. False if the wait was aborted."""
        self.poll()
        with suppress(BrokenPipeError):  # poll reports its exit
            self._socket.send(_FINALIZE if optimize else _INDEX_PENDING)
        while not self.poll(0.05):
            if should_abort():
                return False
        return True

    def close(self) -> None:
        subprocesses.kill_child(self._process)
        self._socket.close()


def main(channel: socket.socket) -> None:
    writer_class = IndexWriter  # imported while the crawler is still importing Scrapy
    message, lock_descriptors, _, _ = socket.recv_fds(channel, _MAX_PATH_BYTES, 1)
    if not lock_descriptors:  # the crawler has exited before opening an index
        return
    directory = Path(os.fsdecode(message.rstrip(b"\0")))
    try:
        with translate_write_errors(directory):
            writer = writer_class(directory)
            due_at = started_at = time.monotonic()
            while not wait([channel], max(due_at - time.monotonic(), 0)):
                now = time.monotonic()
                interval = _MIN_INTERVAL_SECONDS + (now - started_at) * _INTERVAL_GROWTH
                due_at = now + min(interval, _MAX_INTERVAL_SECONDS)
                writer.index_pending_changes()
                channel.send(_HEARTBEAT)  # an idle writer uses too little CPU time to measure
            if channel.recv(1) == _FINALIZE:
                writer.finalize_index()
            else:
                writer.index_pending_changes(merge=False)
    except SitesiftError as error:
        channel.send(str(error).encode(errors="surrogateescape"))  # it may name a non-UTF-8 path
    else:
        channel.send(_DONE)
    channel.recv(2)  # closing with a command unread would discard our message
