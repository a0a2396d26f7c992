"""Allocator and garbage collector tuning for batch work."""

import ctypes
import gc

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def tune_allocator() -> None:
    """Tune glibc's malloc and the garbage collector. Call it only in sitesift's own processes.

    By default glibc returns each large buffer to the kernel, so the next one incurs a page fault
    for every 4 KB. Python's default GC thresholds are also too low for batch work.
    """
    gc.set_threshold(50_000, 20, 100)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_ARENA_MAX, 1)  # threads share one free list
        mallopt(_MMAP_THRESHOLD, 16 * 2**20)
        mallopt(_TRIM_THRESHOLD, 48 * 2**20)


def release_free_memory() -> None:
    """Return glibc's free pages to the kernel, including those below a live allocation."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
