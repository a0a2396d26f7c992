"""Batching the lookups of code that asks for one value at a time."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import msgspec

from index_store.errors import UsageError
from index_store.opensearch.dsl import Json

_MAX_CACHED_LOOKUPS = 100_000
_BATCH_SIZE = 500


class _Pending(threading.local):
    def __init__(self) -> None:
        self.lookups: dict[Hashable, tuple[Json, Callable[[Json], Any]]] = {}


class LookupCache:
    """A lookup that is not cached returns a default, and `resolve` runs its caller again."""

    def __init__(self, search: Callable[[Sequence[Json]], list[Json]]) -> None:
        self._search = search
        self._values: dict[Hashable, Any] = {}
        self._pending = _Pending()

    def look_up[T](self, body: Json, parse: Callable[[Json], T], default: T, label: str = "") -> T:
        """Return the parsed response to `body`. `label` distinguishes its `parse` functions."""
        key = msgspec.json.encode(body), label
        try:
            value: T = self._values[key]
        except KeyError:
            self._pending.lookups[key] = body, parse
            return default
        return value

    def count(self, query: Json, limit: int | None = None) -> int:
        body = {"size": 0, "query": query, "track_total_hits": limit or True}
        return self.look_up(body, lambda response: int(response["hits"]["total"]["value"]), 0)

    def resolve[T](self, function: Callable[[], T]) -> T:
        """Call `function`, and fetch what it looked up, until it needs nothing new."""
        if len(self._values) > _MAX_CACHED_LOOKUPS:
            self._values.clear()
        while True:
            pending = self._pending.lookups = {}
            try:
                result = function()
            except UsageError:  # such as for `after:x`, which a page may contain literally
                if not pending:
                    raise
            else:
                if not pending:
                    return result
            keys = list(pending)
            for start in range(0, len(keys), _BATCH_SIZE):
                batch = keys[start : start + _BATCH_SIZE]
                responses = self._search([pending[key][0] for key in batch])
                for key, response in zip(batch, responses, strict=True):
                    self._values[key] = pending[key][1](response)
