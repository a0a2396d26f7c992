"""The queue of URLs that the traversal has yet to visit, for each crawl order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from crawler.config.crawl_plan import Seed
from crawler.frontier.spill import SpillingQueue, SpillStore
from crawler.frontier.traps import Candidate
from index_store.catalog.reader import encode_json
from index_store.catalog.records import UrlRecord


class QueueEntry(Struct, gc=False):
    record: UrlRecord
    depth: int
    seed: Seed
    candidate: Candidate | None = None
    """Set for a link that the trap detector may cut."""


class BreadthFirstQueue:
    def __init__(self, store: SpillStore) -> None:
        self._prefetched: deque[QueueEntry] = deque()
        self._waiting = SpillingQueue[QueueEntry](store)

    def __len__(self) -> int:
        return len(self._prefetched) + len(self._waiting)

    def push(self, entry: QueueEntry) -> None:
        self._waiting.append(entry)

    def pop(self) -> QueueEntry:
        return (self._prefetched or self._waiting).popleft()

    def get_prefetch_candidates(
        self, max_count: float, may_prefetch: Callable[[QueueEntry], bool]
    ) -> Iterator[QueueEntry]:
        """Those of the next `max_count` entries that no earlier call has returned."""
        while len(self._prefetched) < max_count and self._waiting:
            if not may_prefetch(self._waiting.peek()):
                break
            self._prefetched.append(self._waiting.popleft())
            yield self._prefetched[-1]


class InlinkPriorityQueue:
    """A table, ordered by inlink count and then by discovery. A deferred URL has no entry yet."""

    def __init__(self, store: SpillStore) -> None:
        self._store, self._table = store, store.make_name()
        self._execute = store.connection.execute
        self._execute(
            f"CREATE TABLE {self._table} "
            "(id INTEGER PRIMARY KEY, inlinks INTEGER, sequence INTEGER, depth INTEGER, entry BLOB)"
        )
        self._execute(
            f"CREATE INDEX {self._table}_order ON {self._table} (inlinks DESC, sequence) "
            "WHERE entry IS NOT NULL"
        )
        self._loaded: dict[int, QueueEntry] = {}
        """The entries that prefetching may have changed."""
        self._length = self._sequence_number = 0

    def __len__(self) -> int:
        return self._length

    def push(self, entry: QueueEntry) -> None:
        self._length += 1
        self._upsert_row(entry.record.id, entry.depth, self._store.serialize(entry))

    def defer_url(self, url_id: int) -> None:
        """Count the inlinks of a URL that may be pushed later."""
        self._upsert_row(url_id, None, None)

    def _upsert_row(self, url_id: int, depth: int | None, entry: bytes | None) -> None:
        self._sequence_number += 1
        self._execute(
            f"INSERT INTO {self._table} VALUES (?1, 0, ?2, ?3, ?4) "
            "ON CONFLICT DO UPDATE SET depth = ?3, entry = ?4",
            (url_id, self._sequence_number, depth, entry),
        )

    def count_inlinks(self, url_ids: Iterable[int]) -> None:
        """Add one inlink to each of `url_ids`."""
        self._execute(
            f"UPDATE {self._table} SET inlinks = inlinks + 1 "
            "WHERE id IN (SELECT value FROM json_each(?))",
            (encode_json(list(url_ids)),),
        )

    def lower_depth(self, url_id: int, depth: int) -> bool:
        """Returns whether the URL is in the queue."""
        sql = f"UPDATE {self._table} SET depth = min(depth, ?) WHERE id = ? AND entry IS NOT NULL"
        return self._execute(sql, (depth, url_id)).rowcount > 0

    def pop(self) -> QueueEntry:
        url_id = self._load_first(1)[0].record.id
        self._execute(f"DELETE FROM {self._table} WHERE id = ?", (url_id,))
        self._length -= 1
        return self._loaded.pop(url_id)

    def get_prefetch_candidates(
        self, max_count: float, may_prefetch: Callable[[QueueEntry], bool]
    ) -> Iterator[QueueEntry]:
        """The likeliest next entries, by the current counts."""
        return filter(may_prefetch, self._load_first(int(max(max_count, 0))))

    def _load_first(self, count: int) -> list[QueueEntry]:
        rows = self._execute(
            f"SELECT id, depth, entry FROM {self._table} WHERE entry IS NOT NULL "
            "ORDER BY inlinks DESC, sequence LIMIT ?",
            (count,),
        ).fetchall()
        for url_id, depth, serialized in rows:
            if url_id not in self._loaded:
                self._loaded[url_id] = self._store.deserialize(serialized)
            self._loaded[url_id].depth = depth
        return [self._loaded[url_id] for url_id, _, _ in rows]
