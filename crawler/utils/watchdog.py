"""Detects a child process that has work but makes no progress."""

import time

lazy import psutil

CHECK_SECONDS = 1.0
STOPPED_TIMEOUT_SECONDS = 5
BLOCKED_TIMEOUT_SECONDS = 60


class Watchdog:
    """A child that uses the CPU, or waits for the CPU or a disk, is never reported."""

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._checked_at = time.monotonic()
        self._cpu_seconds = self._idle_seconds = 0.0

    def record_progress(self) -> None:
        self._idle_seconds = 0.0

    def detect_stall(self) -> str | None:
        """Describe the stall, if there is one. Call it regularly while the child has work."""
        now = time.monotonic()
        if now - self._checked_at < CHECK_SECONDS / 2:
            return None
        # Capped, so that the time for which the parent or the machine was suspended is excluded.
        self._idle_seconds += min(now - self._checked_at, CHECK_SECONDS)
        self._checked_at = now
        try:
            status, cpu_seconds = self._process.status(), sum(self._process.cpu_times()[:2])
        except psutil.Error, OSError:
            return None  # its socket reports an exit
        is_runnable = status in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        if is_runnable or cpu_seconds != self._cpu_seconds:
            self._cpu_seconds = cpu_seconds
            self.record_progress()
        if status == psutil.STATUS_STOPPED and self._idle_seconds >= STOPPED_TIMEOUT_SECONDS:
            return f"was stopped by a signal for {STOPPED_TIMEOUT_SECONDS} s"
        if self._idle_seconds >= BLOCKED_TIMEOUT_SECONDS:
            return f"made no progress for {BLOCKED_TIMEOUT_SECONDS} s"
        return None
