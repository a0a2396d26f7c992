"""Relative file paths for URLs: portable, inside the output directory, and unique."""

import re
import sqlite3
import unicodedata
from urllib.parse import unquote

from xxhash import xxh3_64_hexdigest

_UNSAFE = re.compile(r"[^\w.,+=@() -]|^[. -]|[. ]$")
_DEVICE_NAME = re.compile(r"(?i)^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))")
_PAGE_SUFFIX = re.compile(r"(?i)(?<=.)\.(?:x?html?|md)$")
_MAX_NAME_BYTES = 100
_MAX_DIRECTORY_BYTES = 500


def fold_path(path: str) -> str:
    """Return a key that is equal for paths that some file system treats as one."""
    return unicodedata.normalize("NFD", path).upper().casefold()


def _sanitize_name(name: str) -> str:
    name = _DEVICE_NAME.sub("_", unicodedata.normalize("NFC", unquote(name)))
    return _UNSAFE.sub("_", name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore"))


def _make_stem(url: str) -> str:
    address, _, route = url.partition("#")
    path, _, query = address.partition("://")[2].partition("?")
    *parents, name = (path + (f"/{route.lstrip('!/')}" if route else "")).split("/")
    name = (_PAGE_SUFFIX.sub("", name) or "index") + (f"_{query}" if query else "")
    directory = ""
    for parent in map(_sanitize_name, filter(None, parents)):
        if len((directory + parent).encode()) < _MAX_DIRECTORY_BYTES:
            # Only files end in .md, so a file and a directory never collide.
            directory += f"{parent}_/" if parent.lower().endswith(".md") else f"{parent}/"
    return directory + _sanitize_name(name)


class PathRegistry:
    """The paths of one export. They are in a temporary database, to keep memory constant."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE paths (key TEXT PRIMARY KEY, path TEXT) WITHOUT ROWID")

    def close(self) -> None:
        self._db.close()

    def allocate_path(self, url: str) -> str:
        stem = _make_stem(url)
        while self.find_path(path := f"{stem}.md"):
            stem += f"~{xxh3_64_hexdigest(url.encode())[:8]}"
        self._db.execute("INSERT INTO paths VALUES (?, ?)", (fold_path(path), path))
        return path

    def has_directory(self, name: str) -> bool:
        """Whether an allocated path is under the top-level directory `name`, ignoring case."""
        bounds = fold_path(f"{name}/"), fold_path(f"{name}0")  # "0" follows "/"
        rows = self._db.execute("SELECT 1 FROM paths WHERE key > ? AND key < ? LIMIT 1", bounds)
        return rows.fetchone() is not None

    def find_path(self, path: str) -> str | None:
        """Return the allocated path that equals `path`, ignoring case."""
        row = self._db.execute(
            "SELECT path FROM paths WHERE key = ?", (fold_path(path),)
        ).fetchone()
        return row[0] if row else None
