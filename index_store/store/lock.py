"""The file lock that limits an index to one writer."""

import fcntl
import os
import time
from pathlib import Path
from typing import IO

from index_store.errors import SitesiftError
from index_store.store.io_errors import make_write_error
from index_store.store.paths import LOCK
from index_store.utils.formatting import format_iso_time

# Long enough for a killed writer's child processes, or `is_locked`, to release the lock.
_LOCK_TIMEOUT_SECONDS = 0.5


def acquire_write_lock(directory: Path, lock_owner: str) -> IO[bytes]:
    """Lock the index for writing until the returned file is closed or the process exits."""
    try:
        # Unbuffered, or a write that failed on a full disk would be retried at exit.
        file = (directory / LOCK).open("a+b", buffering=0)
        deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                with file:
                    file.seek(0)
                    holder = file.read().decode(errors="replace") or "another writer"
                    raise SitesiftError(
                        f"{directory} is locked by {holder}. Wait for it to finish, or stop it."
                    )
            time.sleep(0.02)
        file.truncate(0)
        since = format_iso_time(time.time())
        host = os.uname().nodename
        file.write(f"`{lock_owner}` (process {os.getpid()} on {host}, since {since})".encode())
    except OSError as error:
        raise make_write_error(directory, error) from None
    return file


def is_locked(directory: Path) -> bool:
    try:
        with (directory / LOCK).open("rb") as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except OSError:
        return False


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
