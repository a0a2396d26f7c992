"""An extractor: a child process that reads sources and writes pages, in order."""

import os
import signal
import socket
import struct
from importlib import import_module

import msgspec

from crawler.extract.formats import extract
from crawler.extract.page import Page, PageRejectedError, RawContent
from crawler.limits import MAX_EXTRACT_SECONDS
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_NICENESS = 5
"""Lower priority than the crawler and the indexer, which are single-process bottlenecks."""
LENGTH_PREFIX = struct.Struct("<I")
SOCKET_BUFFER_BYTES = 4 * 2**20
type Result = Page | Reason


def main(channel: socket.socket) -> None:
    os.nice(_NICENESS)
    channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)
    import_module("crawler.extract.html")  # while the crawler is still importing Scrapy
    reader = channel.makefile("rb", 2**18)
    decode, encode = msgspec.msgpack.Decoder(RawContent).decode, msgspec.msgpack.Encoder().encode
    while len(prefix := reader.read(LENGTH_PREFIX.size)) == LENGTH_PREFIX.size:
        source = decode(reader.read(LENGTH_PREFIX.unpack(prefix)[0]))
        # The timer counts CPU time. SIGPROF has no handler, so it also terminates native code.
        signal.setitimer(signal.ITIMER_PROF, MAX_EXTRACT_SECONDS)
        try:
            result = encode(extract(source))
        except PageRejectedError as error:
            result = encode(error.reason)
        except Exception as error:
            message = f"its content can't be parsed ({type(error).__name__})"
            result = encode(Reason(Outcome.FAILED, ReasonCode.CONTENT, message))
        signal.setitimer(signal.ITIMER_PROF, 0)
        channel.sendall(LENGTH_PREFIX.pack(len(result)) + result)
