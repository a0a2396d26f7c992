"""The catalog's schema, and functions that create and open the database."""

import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from index_store.catalog.migrations import FORMAT_1_EXPRESSIONS, MIGRATION_TO_FORMAT_2
from index_store.store.atomic import replace_atomically
from index_store.store.io_errors import is_storage_error, make_damaged_catalog_error
from index_store.store.paths import require_known_format
from index_store.store.requirements import require_sqlite

APPLICATION_ID = 0x53494654  # "SIFT"

# Format 1. Every catalog is these tables plus the migration, so that all are defined alike.
SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE seeds (id INTEGER PRIMARY KEY, url TEXT NOT NULL UNIQUE, options TEXT NOT NULL);

CREATE TABLE removals (pattern TEXT PRIMARY KEY, cause TEXT);

CREATE TABLE crawls (
    id INTEGER PRIMARY KEY,
    plan TEXT NOT NULL,
    state TEXT NOT NULL,
    started_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    progress TEXT NOT NULL DEFAULT '{}',
    stats TEXT NOT NULL DEFAULT '{}'
);

CREATE TABLE urls (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    outcome TEXT NOT NULL DEFAULT 'pending',
    reason TEXT NOT NULL DEFAULT '',
    target INTEGER,
    seed INTEGER,
    depth INTEGER,
    position INTEGER,
    crawl INTEGER,
    status INTEGER,
    checked_at REAL,
    etag TEXT,
    modified TEXT,
    recipe INTEGER,
    document INTEGER
);
CREATE INDEX urls_by_target ON urls (target) WHERE target IS NOT NULL;

CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,
    skeleton INTEGER NOT NULL,
    canonical INTEGER,
    title TEXT NOT NULL,
    language TEXT NOT NULL,
    content_type TEXT NOT NULL,
    size INTEGER NOT NULL,
    last_modified REAL NOT NULL,
    stored_at REAL NOT NULL,
    followed INTEGER NOT NULL,
    links BLOB NOT NULL,
    link_texts BLOB NOT NULL,
    content BLOB NOT NULL
);

CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    document INTEGER,
    searchable INTEGER NOT NULL,
    revision INTEGER NOT NULL
);
CREATE INDEX pages_by_revision ON pages (revision);

CREATE TABLE links (
    target INTEGER NOT NULL,
    source INTEGER NOT NULL,
    PRIMARY KEY (target, source)
) WITHOUT ROWID;

CREATE TABLE retired (document INTEGER PRIMARY KEY, url INTEGER NOT NULL);
"""

# fmt: off
URL_COLUMNS = (
    "id", "url", "outcome", "reason", "target", "seed", "depth", "position", "crawl", "status",
    "checked_at", "etag", "modified", "recipe", "document", "reason_code", "error_code", "error",
)
"""The columns of `urls`, in the order of UrlRecord's fields, some of whose names differ."""
# fmt: on


def get_format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def build_url_select_list(format_version: int) -> str:
    """Return the SQL for UrlRecord's fields, from `urls u`."""
    expressions = FORMAT_1_EXPRESSIONS if format_version == 1 else {}
    return ", ".join(expressions.get(column, f"u.{column}") for column in URL_COLUMNS)


def get_table_definitions(format_version: int) -> set[str]:
    """Return each CREATE TABLE statement, as stored in sqlite_master."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA + (MIGRATION_TO_FORMAT_2 if format_version > 1 else ""))
        rows = connection.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
        return {sql for (sql,) in rows}


def create_database(path: Path) -> None:
    with replace_atomically(path) as temp_path, closing(sqlite3.connect(temp_path)) as connection:
        connection.executescript(
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL;"
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            f"PRAGMA application_id = {APPLICATION_ID};"
            f"{SCHEMA} INSERT INTO meta VALUES ('id', '\"{os.urandom(8).hex()}\"');"
            f"{MIGRATION_TO_FORMAT_2} PRAGMA journal_mode = WAL;"
        )


def open_connection(path: Path, *, write: bool = False) -> sqlite3.Connection:
    require_sqlite()
    wal_path = Path(f"{path}-wal")
    if write:
        _remove_foreign_wal_files(wal_path, Path(f"{path}-shm"))
        return _connect(path, "mode=rw", write=True)
    try:
        if _may_create_wal_files(path):
            return _connect(path, "mode=rw")
        if wal_path.exists():
            return _connect(path, "mode=ro&readonly_shm=1")
    except sqlite3.OperationalError as error:
        # A full disk has no space for the -shm file, which an empty WAL does not need.
        if not is_storage_error(error) or (wal_path.exists() and wal_path.stat().st_size):
            raise
    # The only mode in which SQLite reads a WAL database without the -wal and -shm files.
    return _connect(path, "immutable=1")


def _may_create_wal_files(path: Path) -> bool:
    """Whether this user can create -wal and -shm files that the catalog's owner can write."""
    if not (os.access(path.parent, os.W_OK) and os.access(path, os.W_OK)):
        return False
    # SQLite gives them the catalog's mode, and also its owner if it runs as root.
    catalog, directory = path.stat(), path.parent.stat()
    group = directory.st_gid if directory.st_mode & stat.S_ISGID else os.getegid()
    return os.geteuid() in (0, catalog.st_uid) or group == catalog.st_gid


def _remove_foreign_wal_files(wal_path: Path, shm_path: Path) -> None:
    """Remove an empty WAL that another user's reader, such as the sqlite3 shell, left behind."""
    with suppress(OSError):
        if not os.access(wal_path, os.W_OK) and not wal_path.stat().st_size:
            wal_path.unlink()
            shm_path.unlink()


def _connect(path: Path, mode: str, *, write: bool = False) -> sqlite3.Connection:
    # Path.as_uri imports an HTTP client, which adds 10% to the startup time of a search.
    uri = f"file://{quote(os.fsencode(path.absolute()))}?{mode}"
    connection = sqlite3.connect(uri, uri=True, timeout=30, check_same_thread=False)
    try:
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a sitesift catalog")
        require_known_format(get_format(connection), path)
        if write:
            # synchronous = FULL, so that a commit is durable before any segment is built from it.
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 4000;"
            )
            if get_format(connection) == 1:
                connection.executescript(MIGRATION_TO_FORMAT_2)
        else:
            connection.execute("PRAGMA query_only = ON")
    except sqlite3.DatabaseError as error:
        connection.close()
        if isinstance(error, sqlite3.OperationalError):
            raise
        raise make_damaged_catalog_error(path.parent, error) from None
    return connection
