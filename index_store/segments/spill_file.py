"""Temporary storage on disk for data that may not fit in memory."""

import errno
import os
import pickle
import weakref
from collections.abc import Hashable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from index_store.segments.arrays import Array, find_group_starts
from index_store.store.io_errors import make_write_error, translate_write_errors


class SpillFile:
    """Lists of values by key, in an unlinked file. Only each list's last offset is in memory.

    The file is not memory-mapped, so a full disk raises SitesiftError and not SIGBUS.
    """

    def __init__(self, directory: Path) -> None:
        try:
            self._open_file(directory)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise make_write_error(directory, error) from None
            directory = Path(os.environ.get("TMPDIR") or "/var/tmp")  # /tmp may be in memory
            with translate_write_errors(directory):
                self._open_file(directory)
        self._directory = directory
        self._last_extents: dict[Hashable, tuple[int, int]] = {}

    def _open_file(self, directory: Path) -> None:
        self._file = TemporaryFile(dir=directory, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append_value(self, key: Hashable, value: object) -> None:
        record = memoryview(pickle.dumps((self._last_extents.get(key), value)))
        extent = len(record), self._file.tell()
        with translate_write_errors(self._directory):
            while record:
                record = record[self._file.write(record) :]
        self._last_extents[key] = extent

    def append_partitioned(self, name: str, partitions: Array, *columns: Array) -> None:
        """Append the rows of `columns` to the keys (`name`, each row's value in `partitions`)."""
        order = partitions.argsort(kind="stable")
        starts = find_group_starts(partitions[order]).tolist()
        for start, end in zip(starts, [*starts[1:], len(order)], strict=False):
            rows = order[start:end]
            self.append_value((name, int(partitions[rows[0]])), [c[rows] for c in columns])

    def iter_values(self, key: Hashable) -> Iterator[Any]:
        """Yield the values of `key`, from the last to the first."""
        extent = self._last_extents.get(key)
        while extent:
            extent, value = pickle.loads(os.pread(self._file.fileno(), *extent))
            yield value
