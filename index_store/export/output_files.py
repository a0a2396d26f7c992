"""Writes files atomically, and replaces only what an earlier export wrote.

A file's last line is a checksum of its relative path and its content. So a file that was edited,
copied or written by another program is recognized with no other state, even after a crash.
"""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_64

from index_store.errors import SitesiftError
from index_store.export.file_names import PathRegistry, fold_path

_TRAILER = b"\n<!-- sitesift export %s -->\n"
_TRAILER_SIZE = len(_TRAILER % (b"0" * 16))
_CHECKSUM_FILE = re.compile(rb"(?:sitesift export [0-9a-f]{16}\n)*")
_CHUNK_SIZE = 2**18


def make_conflict_error(path: Path) -> SitesiftError:
    return SitesiftError(
        f"{path} exists, and is not the unchanged output of an export. "
        "Move it, or give another --output."
    )


@contextmanager
def _open_replacement(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that is renamed to `path` if the block succeeds."""
    temp_path = path.with_name(f".sitesift-{secrets.token_hex(8)}.tmp")
    try:
        with temp_path.open("x+b") as file:
            yield file
        temp_path.replace(path)
    except OSError as error:
        if error.filename in (None, str(temp_path)):
            error.filename = str(path)
        raise
    finally:
        temp_path.unlink(missing_ok=True)


def _compute_checksum(file: BinaryIO, size: int, name: str = "") -> bytes:
    file.seek(0)
    checksum = xxh3_64(os.fsencode(fold_path(name)))
    for offset in range(0, size, _CHUNK_SIZE):
        checksum.update(file.read(min(_CHUNK_SIZE, size - offset)))
    return checksum.hexdigest().encode()


class OutputDirectory:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise SitesiftError(f"{root} is not a directory. Give another --output.")
        root.mkdir(parents=True, exist_ok=True)
        self.root = root

    def is_writable(self, name: str) -> bool:
        """Whether the relative path `name` is unused or exported, and passes through no symlink."""
        path = self.root
        for part in name.split("/"):
            if not path.is_dir():
                return False
            path /= part
            if path.is_symlink():
                return False
            if not path.exists():
                return True
        return self._is_exported(name)

    def _is_exported(self, name: str) -> bool:
        path = self.root / name
        if not path.is_file(follow_symlinks=False) or not os.access(path, os.R_OK):
            return False
        with path.open("rb") as file:
            size = max(path.stat().st_size - _TRAILER_SIZE, 0)
            return _TRAILER % _compute_checksum(file, size, name) == file.read()

    @contextmanager
    def open_file(self, name: str) -> Iterator[BinaryIO]:
        path = self.root / name
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True)
        with _open_replacement(path) as file:
            yield file
            file.write(_TRAILER % _compute_checksum(file, file.tell(), name))

    def remove_stale_files(self, registry: PathRegistry) -> tuple[int, int]:
        """Remove the exported .md files that are not in `registry`.

        Those of a host that `registry` lacks are kept, as they may be from another index.
        Return the removed count and the kept count.
        """
        removed_count = kept_count = 0
        for directory, _, file_names in self.root.walk():
            for path in (directory / name for name in file_names if name.endswith(".md")):
                name = path.relative_to(self.root).as_posix()
                valid_name = name.encode(errors="replace").decode()
                current = registry.find_path(valid_name)
                if current == name or not self._is_exported(name):
                    continue
                if not registry.has_directory(valid_name.partition("/")[0]):
                    kept_count += 1
                    continue
                with suppress(FileNotFoundError):
                    if current and path.samefile(self.root / current):
                        continue
                path.unlink()
                removed_count += 1
                with suppress(OSError):  # at the first directory that is not empty
                    for parent in Path(name).parents[:-1]:
                        (self.root / parent).rmdir()
        return removed_count, kept_count


def write_lines_file(path: Path, lines: Iterable[bytes]) -> None:
    """Write JSON lines. They allow no comment, so the checksum is in a hidden file beside them."""
    if path.is_char_device() or path.is_fifo():
        with path.open("wb") as stream:
            return stream.writelines(lines)
    if path.is_dir():
        raise SitesiftError(
            f"{path} is a directory, and jsonl writes a file. "
            "Give a file as --output, or use --format markdown."
        )
    checksum_path = path.with_name(f".{path.name}.sitesift")
    known = checksum_path.read_bytes() if checksum_path.is_file() else b""
    if not _CHECKSUM_FILE.fullmatch(known):
        raise make_conflict_error(checksum_path)
    old_entry = b""
    if path.is_file(follow_symlinks=False):
        with path.open("rb") as old_file:
            old_entry = b"sitesift export %s\n" % _compute_checksum(old_file, path.stat().st_size)
    if path.exists(follow_symlinks=False) and not (old_entry and old_entry in known):
        raise make_conflict_error(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _open_replacement(path) as file:
        file.writelines(lines)
        new_entry = b"sitesift export %s\n" % _compute_checksum(file, file.tell())
        with _open_replacement(checksum_path) as checksum_file:
            checksum_file.write(old_entry + new_entry)  # either is valid after a crash
    return None
