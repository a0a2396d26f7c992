"""Surviving SIGBUS, which a read of a memory-mapped file raises once the file is truncated.

Python's own signal handlers run only after the faulting instruction, which never completes. So
this handler is installed through ctypes, and runs in the faulting thread.
"""

import ctypes
import mmap
import signal
import time

import numpy as np

from index_store.segments.segment_file import MAPPINGS
from index_store.web.telemetry import log

_MAP_FIXED = 0x10
_RETRY_SECONDS = 0.01
_MAX_RETRIES = 200

fault_count = 0
"""A result that was computed while this changed is invalid."""
_retry_count = 0
_last_fault_at = 0.0
_libc = ctypes.CDLL(None)


def _replace_with_zeros(mapping: mmap.mmap) -> bool:
    address = ctypes.c_void_p(np.frombuffer(mapping, np.uint8).ctypes.data)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
    size, offset = ctypes.c_size_t(len(mapping)), ctypes.c_long(0)
    return bool(_libc.mmap(address, size, mmap.PROT_READ, flags, -1, offset) != -1)


def _handle_bus_error(signal_number: int) -> None:
    """The faulting read is repeated when this returns."""
    global fault_count, _retry_count, _last_fault_at
    fault_count += 1
    _retry_count = _retry_count + 1 if time.monotonic() - _last_fault_at < 1 else 0
    _last_fault_at = time.monotonic()
    for reference in MAPPINGS.valuerefs():
        mapping = reference()
        if mapping is not None and mapping.size() < len(mapping) and _replace_with_zeros(mapping):
            MAPPINGS.pop(id(mapping), None)
            _retry_count = 0
    if _retry_count > _MAX_RETRIES:
        log.error(
            "Stopping on SIGBUS: a file of the index was truncated, or its disk failed. "
            "Run: sitesift check"
        )
        _libc.signal(signal_number, None)
    elif _retry_count:
        time.sleep(_RETRY_SECONDS)  # a copy may be about to extend the file


_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_int)(_handle_bus_error)


def install_handler() -> None:
    _libc.signal(signal.SIGBUS, _HANDLER)
