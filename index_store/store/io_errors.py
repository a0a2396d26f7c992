"""Translation of file system and SQLite errors into user-facing errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from index_store.errors import DamagedIndexError, SitesiftError
from index_store.store.paths import CATALOG

_STORAGE_ERROR_CODES = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
)


@contextmanager
def translate_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        raise translate_error(directory, error) from None


def translate_error(directory: Path, error: Exception) -> Exception:
    """Convert an OSError or SQLite error to a SitesiftError. Return any other unchanged."""
    if isinstance(error, OSError | sqlite3.OperationalError):
        return make_write_error(directory, error)
    return (
        make_damaged_catalog_error(directory, error)
        if isinstance(error, sqlite3.DatabaseError)
        else error
    )


def is_storage_error(error: object) -> bool:
    """Whether SQLite failed on the disk or on permissions, and not on the catalog's content."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _STORAGE_ERROR_CODES


def make_damaged_catalog_error(directory: Path, cause: object) -> SitesiftError:
    if is_storage_error(cause):
        return SitesiftError(
            f"Can't use {directory / CATALOG}: {cause}. Check that its disk has free space, "
            "and check the permissions."
        )
    return DamagedIndexError(
        f"Can't read {directory / CATALOG}: {cause}. Restore the index from a snapshot, "
        "or crawl into a new directory."
    )


def make_damaged_file_error(path: Path, cause: object) -> DamagedIndexError:
    """Return the error for a corrupt file that can be rebuilt from the catalog."""
    return DamagedIndexError(f"{path} is damaged ({cause}). Run: sitesift reindex")


def make_write_error(directory: Path, error: Exception) -> SitesiftError:
    cause = getattr(error, "strerror", None) or str(error)
    return SitesiftError(
        f"Can't write to {directory}: {cause}. What was stored is intact. "
        "Free some space or fix the permissions, or name another directory with --index."
    )
