"""Atomic, durable file replacement."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """Write `parts` to `path`. A crash or power loss leaves the old file or the new one."""
    with replace_atomically(path) as temp_path, temp_path.open("wb") as file:
        file.writelines(parts)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is then synced and renamed to `path`."""
    temp_path = path.with_name(f"{path.name}.tmp")
    try:
        temp_path.unlink(missing_ok=True)
        yield temp_path
        sync_path(temp_path)
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)
    sync_path(path.parent)


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
