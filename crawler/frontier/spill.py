"""Collections that keep a bounded part in memory, and the rest in a temporary database.

It needs no durability, because a resumed crawl rebuilds all of it from the catalog.
"""

import io
import os
import pickle
import sqlite3
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

CACHE_SIZE = 50_000
"""The number of items that a collection keeps in memory."""

type SqlValue = int | str | bytes


class SpillStore:
    def __init__(self, directory: Path | None = None) -> None:
        self.cache_size = CACHE_SIZE
        self.full_dicts: set[SpillingDict[Any, Any]] = set()
        self._directory = directory
        self._table_numbers = count()
        self._shared_types: dict[type, tuple[int, Callable[[Any], object]]] = {}
        self._loaders: list[Callable[[Any], object]] = []

    @cached_property
    def connection(self) -> sqlite3.Connection:
        """The file is unlinked, so that it is freed however the process ends."""
        descriptor, path = tempfile.mkstemp(prefix=".frontier-", dir=self._directory)
        try:
            connection = sqlite3.connect(path)
            connection.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -16000;"
                "CREATE TABLE chunks (id INTEGER PRIMARY KEY, queue INTEGER, items BLOB);"
                "CREATE INDEX chunks_by_queue ON chunks (queue)"
            )
            return connection
        finally:
            Path(path).unlink()
            os.close(descriptor)

    def close(self) -> None:
        if "connection" in vars(self):
            self.connection.close()

    def make_name(self) -> str:
        return f"collection_{next(self._table_numbers)}"

    def spill_full_dicts(self) -> None:
        """Dicts write only here, so that a full disk raises in a step that handles it."""
        while self.full_dicts:
            self.full_dicts.pop().spill()

    def share_type[T, K](
        self, shared_type: type[T], get_key: Callable[[T], K], load: Callable[[K], T]
    ) -> None:
        """Serialize each object of `shared_type` as its key, so that it keeps its identity."""
        self._shared_types[shared_type] = len(self._loaders), get_key
        self._loaders.append(load)

    def serialize(self, value: object) -> bytes:
        def get_reference(each: object) -> object:
            shared = self._shared_types.get(type(each))
            return shared and (shared[0], shared[1](each))

        pickler = pickle.Pickler(buffer := io.BytesIO())
        pickler.persistent_id = get_reference  # type: ignore[method-assign]
        pickler.dump(value)
        return buffer.getvalue()

    def deserialize(self, serialized: bytes) -> Any:
        unpickler = pickle.Unpickler(io.BytesIO(serialized))
        unpickler.persistent_load = lambda key: self._loaders[key[0]](key[1])  # type: ignore[method-assign]
        return unpickler.load()


class SpillingDict[K: SqlValue, V: SqlValue]:
    def __init__(self, store: SpillStore) -> None:
        self._store = store
        self._cache: dict[K, V] = {}
        self._table = ""
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __contains__(self, key: object) -> bool:
        return key in self._cache or (bool(self._table) and self._load(key) is not None)

    def __iter__(self) -> Iterator[K]:
        if not self._table:
            return iter(list(self._cache))
        self.spill()
        return (key for (key,) in self._store.connection.execute(f"SELECT key FROM {self._table}"))

    def get(self, key: K) -> V | None:
        value = self._cache.get(key)
        return self._load(key) if value is None and self._table else value

    def __setitem__(self, key: K, value: V) -> None:
        self._length += key not in self
        self._add_to_cache(key, value)

    def setdefault(self, key: K, default: V) -> V:
        if (value := self.get(key)) is not None:
            return value
        self._length += 1
        self._add_to_cache(key, default)
        return default

    def pop(self, key: K) -> V | None:
        if (value := self.get(key)) is not None:
            self._length -= 1
            del self._cache[key]
            if self._table:
                self._store.connection.execute(f"DELETE FROM {self._table} WHERE key = ?", (key,))
        return value

    def filter_absent(self, keys: Iterable[K]) -> list[K]:
        cache = self._cache
        absent = [key for key in keys if key not in cache]
        return [key for key in absent if self._load(key) is None] if self._table else absent

    def spill(self) -> None:
        connection = self._store.connection
        if not self._table:
            self._table = self._store.make_name()
            connection.execute(f"CREATE TABLE {self._table} (key PRIMARY KEY, value) WITHOUT ROWID")
        rows = sorted(self._cache.items())
        connection.executemany(f"REPLACE INTO {self._table} VALUES (?, ?)", rows)
        connection.commit()
        self._cache.clear()

    def _add_to_cache(self, key: K, value: V) -> None:
        self._cache[key] = value
        if len(self._cache) > self._store.cache_size:
            self._store.full_dicts.add(self)

    def _load(self, key: Any) -> V | None:
        sql = f"SELECT value FROM {self._table} WHERE key = ?"
        if row := self._store.connection.execute(sql, (key,)).fetchone():
            self._add_to_cache(key, row[0])
        return row[0] if row else None


class SpillingSet[K: SqlValue](SpillingDict[K, int]):
    def add(self, key: K) -> None:
        self.setdefault(key, 0)

    def discard(self, key: K) -> None:
        self.pop(key)


class SpillingQueue[T]:
    """A FIFO queue whose middle is on disk. Items from there are copies, but for shared types."""

    def __init__(
        self, store: SpillStore, items: Iterable[T] = (), *, is_one_of_many: bool = False
    ) -> None:
        """Set `is_one_of_many` for a queue per host or pattern, which gets less memory."""
        self._store, self._name = store, store.make_name()
        self._chunk_size = store.cache_size // (1000 if is_one_of_many else 10) + 1
        self._head: deque[T] = deque()
        self._tail: list[T] = []
        self._spilled_count = 0
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self._head) + self._spilled_count + len(self._tail)

    def append(self, item: T) -> None:
        self._tail.append(item)
        if len(self._tail) < self._chunk_size:
            return
        if self._head or self._spilled_count:
            row = self._name, self._store.serialize(self._tail)
            self._store.connection.execute("INSERT INTO chunks VALUES (NULL, ?, ?)", row)
            self._spilled_count += len(self._tail)
        else:
            self._head.extend(self._tail)
        self._tail = []

    def peek(self) -> T:
        if not self._head and self._spilled_count:
            [(serialized,)] = self._store.connection.execute(
                "DELETE FROM chunks WHERE id = (SELECT min(id) FROM chunks WHERE queue = ?) "
                "RETURNING items",
                (self._name,),
            )
            self._head.extend(self._store.deserialize(serialized))
            self._spilled_count -= len(self._head)
        elif not self._head:
            self._head, self._tail = deque(self._tail), []
        return self._head[0]

    def popleft(self) -> T:
        self.peek()
        return self._head.popleft()

    def drain(self) -> Iterator[T]:
        while self:
            yield self.popleft()
