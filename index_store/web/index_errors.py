"""Converting the errors of a request handler to HTTP errors."""

import time
from collections.abc import Callable
from functools import partial

from starlette.exceptions import HTTPException

from index_store.api import Index
from index_store.errors import DamagedIndexError, NotFoundError, SitesiftError, UsageError
from index_store.utils.retry import READ_ERRORS, retry_read
from index_store.web import bus_errors
from index_store.web.executor import JobCancelledError
from index_store.web.telemetry import log

_LOG_INTERVAL_SECONDS = 10


class IndexGuard:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._last_message, self._logged_at = "", 0.0

    def call_handler[T](self, handler: Callable[[], T]) -> T:
        """Return the result of `handler`. Raises HTTPException for an expected error."""
        try:
            return retry_read(partial(self._call_and_verify, handler))
        except UsageError as error:
            raise HTTPException(400, str(error)) from None
        except NotFoundError as error:
            raise HTTPException(404, str(error)) from None
        except READ_ERRORS as error:
            message = str(error)
        now = time.monotonic()
        if message != self._last_message or now - self._logged_at > _LOG_INTERVAL_SECONDS:
            self._last_message, self._logged_at = message, now
            log.error("%s", message)  # contains file paths, so it is not sent to the client
        raise HTTPException(503, "The index can't be read. The server's log says why.")

    def _call_and_verify[T](self, handler: Callable[[], T]) -> T:
        fault_count = bus_errors.fault_count
        try:
            return handler()
        except SitesiftError, JobCancelledError:
            raise
        except Exception:
            # Reads skip validation for speed, so corruption can surface as any exception.
            self._index.require_intact()
            raise
        finally:
            if bus_errors.fault_count != fault_count:
                raise DamagedIndexError(f"A file of {self._index.folder} was truncated in use.")
