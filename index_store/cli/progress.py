"""The progress line of a command that goes through the pages."""

import sys
import time

from index_store.utils.formatting import format_count, write_to_stderr

_TERMINAL_INTERVAL_SECONDS, _LOG_INTERVAL_SECONDS = 0.2, 5


class ProgressLine:
    def __init__(self, label: str) -> None:
        self._label = label
        self._is_terminal = sys.stderr.isatty()
        self._interval = _TERMINAL_INTERVAL_SECONDS if self._is_terminal else _LOG_INTERVAL_SECONDS
        self._shown_at = time.monotonic()

    def update(self, page_count: int, total: int) -> None:
        if (now := time.monotonic()) - self._shown_at >= self._interval:
            self._shown_at = now
            text = f"{self._label}: {page_count:,} of {format_count(total, 'page')}"
            write_to_stderr(f"{text}\r" if self._is_terminal else f"{text}\n")

    def clear(self) -> None:
        if self._is_terminal:
            write_to_stderr("\r\x1b[K")
