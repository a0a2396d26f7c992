"""Scheduling request handlers so that a slow one does not block the others."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

TIME_SLICE_SECONDS = 0.05
SHORT_TIME_SLICE_SECONDS = 0.01
MAX_BACKGROUND_JOBS = 16
_BACKGROUND_CPU_SHARE = 0.2
_SHORT_JOB_CPU_SHARE = 0.5
"""Applies instead until a job has used TIME_SLICE_SECONDS of CPU time."""
_SLOW_JOB_WINDOW_SECONDS = 1
_CHECK_INTERVAL_SECONDS = 0.002
_MAX_SLEEP_SECONDS = 0.5
_CONTENTION_WINDOW_SECONDS = 0.1
_MONITORING_TOOL_ID = 4
_CHECKPOINT_EVENTS = (sys.monitoring.events.PY_START, sys.monitoring.events.PY_RESUME)
# These packages only compute, so an exception in them leaves no transaction or file open.
_INTERRUPTIBLE_PATHS = tuple(
    str(Path(__file__).parents[1] / name) for name in ("search", "segments", "analysis", "markdown")
)


class JobCancelledError(Exception):
    """The client has disconnected, or MAX_BACKGROUND_JOBS are already running."""

    def __init__(self) -> None:
        super().__init__("Too many slow requests are running. Try again, or shorten the query.")


@dataclass(slots=True)
class ClientState:
    """The state of one connection."""

    is_disconnected: bool = False
    is_new: bool = True
    """Whether none of its jobs has finished."""
    is_slow: bool = False
    """Whether its last job exceeded TIME_SLICE_SECONDS of CPU time."""


@dataclass(slots=True)
class _Job:
    client: ClientState
    slice_seconds: float
    slow_from: float = 0
    """The thread's CPU time after which the job is slow."""
    throttle_from: float = 0
    """The thread's CPU time after which the job is throttled."""
    next_check_at: float = 0
    is_over_limit: bool = False
    """Whether to cancel the job at `slow_from`, instead of throttling it."""


class TimeSlicedExecutor:
    """Runs one job at a time, as concurrent threads would only contend for the GIL.

    A job that exceeds its time slice continues in the background while the next one starts.
    Background jobs are throttled and cancelled at function calls, through `sys.monitoring`. Its
    events are enabled only while there are such jobs, so other requests do not pay for them.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._slow_client_lock = asyncio.Lock()
        self._threads = ThreadPoolExecutor(MAX_BACKGROUND_JOBS + 4)
        self._jobs_by_thread: dict[int, _Job] = {}
        self._background_count = 0
        self._fast_job_finished_at = self._slow_job_seen_at = 0.0

    async def run[T](self, function: Callable[[], T], client: ClientState) -> T:
        """Return the result of `function`. Raises JobCancelledError."""
        loop, job = asyncio.get_running_loop(), _Job(client, TIME_SLICE_SECONDS)
        # At most one slow client at a time is queued ahead of the other clients.
        async with self._slow_client_lock if client.is_slow else nullcontext(), self._lock:
            if client.is_disconnected:
                raise JobCancelledError
            # Otherwise each new connection of a slow client would delay the others by a full slice.
            has_slow_jobs = time.monotonic() - self._slow_job_seen_at < _SLOW_JOB_WINDOW_SECONDS
            if client.is_new and has_slow_jobs:
                job.slice_seconds = SHORT_TIME_SLICE_SECONDS
            future = loop.run_in_executor(self._threads, self._run_job, function, job)
            await asyncio.wait([future], timeout=job.slice_seconds)
        if future.done():
            return future.result()
        if job.slice_seconds == TIME_SLICE_SECONDS:
            self._slow_job_seen_at = time.monotonic()
        job.is_over_limit = self._background_count >= MAX_BACKGROUND_JOBS
        self._add_background_jobs(1)
        try:
            return await future
        finally:
            self._add_background_jobs(-1)

    def _run_job[T](self, function: Callable[[], T], job: _Job) -> T:
        started = time.thread_time()
        job.slow_from, job.throttle_from = started + TIME_SLICE_SECONDS, started + job.slice_seconds
        self._jobs_by_thread[threading.get_ident()] = job
        try:
            return function()
        finally:
            del self._jobs_by_thread[threading.get_ident()]
            job.client.is_new, job.client.is_slow = False, time.thread_time() > job.slow_from
            if job.client.is_slow:
                self._slow_job_seen_at = time.monotonic()
            else:
                self._fast_job_finished_at = time.monotonic()

    def _add_background_jobs(self, count: int) -> None:
        was_idle = not self._background_count
        self._background_count += count
        monitoring = sys.monitoring
        if was_idle:
            if not monitoring.get_tool(_MONITORING_TOOL_ID):
                monitoring.use_tool_id(_MONITORING_TOOL_ID, "sitesift")
            for event in _CHECKPOINT_EVENTS:
                monitoring.register_callback(_MONITORING_TOOL_ID, event, self._check_job)
            monitoring.set_events(_MONITORING_TOOL_ID, sum(_CHECKPOINT_EVENTS))
        elif not self._background_count:
            monitoring.set_events(_MONITORING_TOOL_ID, monitoring.events.NO_EVENTS)

    def _check_job(self, code: CodeType, offset: int) -> object:
        """Cancel or throttle this thread's job. Sleeps are bounded, as it may hold a lock."""
        if not code.co_filename.startswith(_INTERRUPTIBLE_PATHS):
            return sys.monitoring.DISABLE
        job = self._jobs_by_thread.get(threading.get_ident())
        if job is None or (now := time.monotonic()) < job.next_check_at:
            return None
        if job.client.is_disconnected:
            raise JobCancelledError
        if (cpu_seconds := time.thread_time() - job.throttle_from) > 0:
            job.throttle_from += cpu_seconds
            is_slow = job.throttle_from > job.slow_from
            if is_slow and job.is_over_limit:
                raise JobCancelledError
            if now - self._fast_job_finished_at < _CONTENTION_WINDOW_SECONDS:
                share = _BACKGROUND_CPU_SHARE if is_slow else _SHORT_JOB_CPU_SHARE
                period = cpu_seconds * self._background_count / share
                time.sleep(min(max(period - cpu_seconds, 0), _MAX_SLEEP_SECONDS))
        job.next_check_at = time.monotonic() + _CHECK_INTERVAL_SECONDS
        return None
