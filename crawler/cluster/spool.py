"""On-disk storage for a worker's results until they are published to Redis."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from index_store.errors import SitesiftError

DEFAULT_SPOOL = Path("sitesift-spool")
_SUFFIX = ".results"


class Spool:
    """Workers may share a directory: publishing a result is idempotent."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._file_names = (f"{os.urandom(4).hex()}-{number}" for number in count())
        self._crawl_file = directory / "crawl"
        self._write_file(directory / f"{next(self._file_names)}.tmp", b"").unlink()

    def _write_file(self, path: Path, content: bytes) -> Path:
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise SitesiftError(
                f"Can't write to {self._directory}: {error.strerror}. Name another with --spool."
            ) from None
        return path

    def write_message(self, message: bytes) -> Path:
        # No fsync: the master redelivers any task whose result is lost in a power failure.
        temp_path = self._write_file(self._directory / f"{next(self._file_names)}.tmp", message)
        return temp_path.replace(temp_path.with_suffix(_SUFFIX))

    def read_pending(self) -> Iterator[tuple[Path, bytes]]:
        for path in sorted(self._directory.glob(f"*{_SUFFIX}")):
            with suppress(FileNotFoundError):
                yield path, path.read_bytes()

    @property
    def unfinished_crawl(self) -> str | None:
        """The key of the crawl in progress when a worker last used this directory."""
        with suppress(FileNotFoundError):
            return self._crawl_file.read_text(errors="replace")
        return None

    def set_unfinished_crawl(self, crawl: str | None) -> None:
        if crawl:
            self._write_file(self._crawl_file, crawl.encode())
        else:
            self._crawl_file.unlink(missing_ok=True)
