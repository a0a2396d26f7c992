"""The query log: one JSON line for each search, with no address or identifier."""

import os
import time
from pathlib import Path

import msgspec

from index_store.api import Results
from index_store.errors import SitesiftError
from index_store.utils.formatting import format_iso_time
from index_store.web.parameters import Parameters
from index_store.web.telemetry import log


class QueryLog:
    """Opens the file for each entry, so that it can be rotated or shared by several servers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_failing = False
        try:
            self._append_line(b"")
        except OSError as error:
            raise SitesiftError(
                f"Can't write the query log {path}: {error.strerror}. Give --query-log a writable "
                "file."
            ) from None

    def record_search(self, params: Parameters, results: Results) -> None:
        if params.get_text("log"):
            is_logged = params.get_bool("log")
        else:
            is_logged = not (params.get_bool("partial") or params.get_int("offset"))
        if not (is_logged and (query := params.get_text("q").strip())):
            return
        entry = {"time": format_iso_time(time.time()), "query": query, "total": results.total}
        if results.corrected:
            entry["corrected"] = results.corrected
        try:
            self._append_line(msgspec.json.encode(entry) + b"\n")
        except OSError as error:
            if not self._is_failing:
                log.error("Can't write the query log %s: %s.", self._path, error.strerror)
            self._is_failing = True
        else:
            self._is_failing = False

    def _append_line(self, line: bytes) -> None:
        descriptor = os.open(
            self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o640
        )
        try:
            size = os.fstat(descriptor).st_size
            if line and size and os.pread(descriptor, 1, size - 1) != b"\n":
                line = b"\n" + line  # a full disk left a partial line
            if line:
                os.write(descriptor, line)
        finally:
            os.close(descriptor)
