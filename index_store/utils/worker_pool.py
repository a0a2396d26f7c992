"""Worker processes that are safe to start from any thread, script or notebook.

Not ProcessPoolExecutor: `fork` can deadlock in a process with threads, and the other start methods
run the caller's script again unless it has a main guard.
"""

import socket
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from index_store.errors import SitesiftError
from index_store.utils.subprocesses import kill_child, start_child


def map_in_workers[T, R](
    function: Callable[[T], R], items: Iterable[T], worker_count: int
) -> Generator[R]:
    """Yield `function(item)` for each item, in order. `items` is read in the calling thread."""
    idle_connections: SimpleQueue[Connection] = SimpleQueue()

    def call_worker(item: T) -> R:
        connection = idle_connections.get()
        try:
            connection.send((function, item))
            reply: R | Exception = connection.recv()
        except EOFError, OSError:
            raise SitesiftError(
                "A worker process was killed. Check the free memory, and run the command again."
            ) from None
        finally:
            idle_connections.put(connection)
        if isinstance(reply, Exception):
            raise reply
        return reply

    with (
        ExitStack() as connections,
        ThreadPoolExecutor(worker_count) as executor,
        ExitStack() as stack,
    ):
        for _ in range(worker_count):
            worker, channel = start_child(__name__)
            stack.callback(kill_child, worker)  # before the threads are joined, as it unblocks them
            idle_connections.put(connections.enter_context(Connection(channel.detach())))
        yield from executor.map(call_worker, items, buffersize=3 * worker_count)


def main(channel: socket.socket) -> None:
    """Serve calls in a worker, until `channel` closes."""
    with suppress(EOFError, OSError), Connection(channel.detach()) as connection:
        while True:
            function, item = connection.recv()
            try:
                reply = function(item)
            except Exception as error:
                reply = error
            connection.send(reply)
