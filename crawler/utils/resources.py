"""Detects that this machine has run out of descriptors or memory, which is no site's failure."""

import errno
import os
import socket

from index_store.errors import SitesiftError

resources_exhausted = object()
"""A Scrapy signal with the argument `error`, for a crawler that has no CrawlSession."""

_REMEDIES = {
    errno.EMFILE: "Raise the limit with `ulimit -n`",
    errno.ENFILE: "Close other programs or raise the system's limit on open files",
    errno.ENOBUFS: "Free some memory or lower -s CONCURRENT_REQUESTS",
    errno.ENOMEM: "Free some memory or lower -s CONCURRENT_REQUESTS",
}


class ResourceExhaustedError(SitesiftError):
    def __init__(self, error_number: int) -> None:
        super().__init__(
            f"This machine ran out of resources: {os.strerror(error_number)}. What was fetched is "
            f"stored. {_REMEDIES[error_number]}, and run the same command again."
        )


def detect_exhaustion(error: BaseException | None) -> ResourceExhaustedError | None:
    """Return the error to report if a lack of resources caused `error`, or its context."""
    has_os_error = False
    while error is not None:
        if isinstance(error, ResourceExhaustedError):
            return error
        if isinstance(error, MemoryError) or (
            isinstance(error, socket.gaierror) and error.errno == socket.EAI_MEMORY
        ):
            return ResourceExhaustedError(errno.ENOMEM)
        if isinstance(error, OSError):
            if error.errno in _REMEDIES:
                return ResourceExhaustedError(error.errno)
            has_os_error = True
        error = error.__context__
    # Without a descriptor, getaddrinfo reports an unknown name, and aiohttp may drop the errno.
    return _probe_descriptors() if has_os_error else None


def _probe_descriptors() -> ResourceExhaustedError | None:
    try:
        socket.socket().close()
    except OSError as error:
        if error.errno in _REMEDIES:
            return ResourceExhaustedError(error.errno)
    return None
