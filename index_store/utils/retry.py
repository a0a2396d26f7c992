"""Reading an index whose snapshot may be replaced and deleted at any time."""

import sqlite3
from collections.abc import Callable

from index_store.errors import SitesiftError, UsageError

READ_ERRORS = (SitesiftError, sqlite3.DatabaseError, OSError)


def retry_read[T](read: Callable[[], T]) -> T:
    """Call `read`, and after one of READ_ERRORS call it again, which opens the new snapshot."""
    try:
        return read()
    except UsageError:
        raise
    except READ_ERRORS:
        return read()
