"""The segment file format: a JSON header and named arrays. The file name is its checksum."""

import mmap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec
import numpy as np
lazy import xxhash

from index_store.segments.arrays import Array
from index_store.store.atomic import write_atomically
from index_store.store.io_errors import make_damaged_file_error
from index_store.store.paths import FORMAT, require_known_format

SEGMENT_SUFFIX = ".seg"
_MAGIC = b"SIFTSEG\0"
_ALIGNMENT = 64
MAPPINGS: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()
"""The live mappings by `id`, for a SIGBUS handler."""

type Column = Array | list[Array]
"""An array, or a list of arrays to concatenate."""


class _Header(msgspec.Struct):
    format: int
    arrays: dict[str, tuple[str, int, int]]
    """Each array's type, length, and offset from the end of the header."""


def write_segment_file(columns: Mapping[str, Column], directories: Sequence[Path]) -> Path:
    header = _Header(FORMAT, {})
    parts: list[bytes | memoryview] = []
    offset = 0
    for name, column in columns.items():
        pieces = column if isinstance(column, list) else [column]
        length = sum(map(len, pieces))
        header.arrays[name] = (pieces[0].dtype.str, length, offset)
        size = length * pieces[0].itemsize
        padding = -size % _ALIGNMENT
        parts += [*(piece.data for piece in pieces), bytes(padding)]
        offset += size + padding
    text = msgspec.json.encode(header)
    text += b" " * (-(len(text) + 16) % _ALIGNMENT)
    parts.insert(0, _MAGIC + len(text).to_bytes(8, "little") + text)
    name = compute_file_name(parts)
    path = select_directory(name, directories) / name
    write_atomically(path, parts)
    return path


def select_directory(name: str, directories: Sequence[Path]) -> Path:
    """Choose the directory for `name` by rendezvous hashing, which minimizes later moves."""
    hashes = [xxhash.xxh3_64_intdigest(name.encode(), seed) for seed in range(len(directories))]
    return directories[hashes.index(max(hashes))]


def map_segment_file(path: Path) -> tuple[memoryview, dict[str, Array]]:
    """Memory-map a segment file. Raises FileNotFoundError if a merge has just deleted it."""
    with path.open("rb") as file:
        try:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            MAPPINGS[id(content)] = content
            if content[:8] != _MAGIC:
                raise ValueError("it is not a segment")
            start = 16 + int.from_bytes(content[8:16], "little")
            header = msgspec.json.decode(content[16:start], type=_Header)
            require_known_format(header.format, path)
            return memoryview(content), {
                name: np.frombuffer(content, dtype, length, start + offset)
                for name, (dtype, length, offset) in header.arrays.items()
            }
        except (ValueError, TypeError, OverflowError, SyntaxError, msgspec.DecodeError) as error:
            raise make_damaged_file_error(path, error) from None


def compute_file_name(parts: Iterable[bytes | memoryview]) -> str:
    checksum = xxhash.xxh3_128()
    for part in parts:
        checksum.update(part)
    return checksum.hexdigest() + SEGMENT_SUFFIX
