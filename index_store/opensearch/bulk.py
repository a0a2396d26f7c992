"""Sends bulk requests, checks each item of the reply, and retries with exponential backoff."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from threading import Event
from typing import Any

lazy import opensearchpy

from index_store.opensearch.client import OpenSearchError, format_reason
from index_store.opensearch.location import Location

INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.25, 30.0
MAX_ATTEMPTS = 14
"""Consecutive attempts without progress, which take about three minutes."""
_RETRYABLE_STATUSES = (429, 503)


def _iter_attempts(is_stopped: Event | None) -> Iterator[None]:
    """Yield before each attempt, with a growing delay, which `is_stopped` cancels."""
    yield
    for attempt in range(MAX_ATTEMPTS - 1):
        delay = min(INITIAL_BACKOFF_SECONDS * 2**attempt, MAX_BACKOFF_SECONDS)
        if (is_stopped or Event()).wait(delay * random.uniform(0.5, 1)):
            raise CancelledError
        yield


def call_with_backoff(
    request: Callable[..., Any], is_stopped: Event | None = None, **arguments: Any
) -> Any:
    """Return `request(**arguments)`, retrying while the cluster is overloaded."""
    for _ in _iter_attempts(is_stopped):
        try:
            return request(**arguments)
        except opensearchpy.TransportError as error:
            if error.status_code not in _RETRYABLE_STATUSES:
                raise
            last_error = error
    raise last_error


def send_actions(
    client: opensearchpy.OpenSearch,
    location: Location,
    actions: list[bytes],
    is_stopped: Event | None = None,
) -> Counter[str]:
    """Apply every action, or raise. Return the count of each result, such as "deleted".

    Each action is its NDJSON lines. Not the client's helper, which serializes in this process.
    """
    results: Counter[str] = Counter()
    while actions:
        for _ in _iter_attempts(is_stopped):
            body = b"".join(actions)
            reply = call_with_backoff(client.bulk, is_stopped, body=body, index=location.index)
            rejected, reason = _check_items(location, actions, reply, results)
            if len(rejected) < len(actions):
                break
        else:
            raise OpenSearchError(
                f"{location} rejected a page {MAX_ATTEMPTS} times: {reason}. "
                "Check the cluster's load and free disk space, and sync again."
            )
        if actions := rejected:
            time.sleep(INITIAL_BACKOFF_SECONDS)
    return results


def _check_items(
    location: Location, actions: list[bytes], reply: Any, results: Counter[str]
) -> tuple[list[bytes], str]:
    """Add the accepted items to `results`. Return the actions to retry, and the last reason."""
    items = reply.get("items", []) if isinstance(reply, dict) else []
    if len(items) != len(actions):
        raise OpenSearchError(
            f"{location} acknowledged {len(items)} of {len(actions)} bulk items. "
            "Check any proxy in front of it, and sync again."
        )
    rejected, reason = [], ""
    for action, item in zip(actions, items, strict=True):
        [outcome] = item.values()
        if "result" in outcome and "error" not in outcome:
            results[outcome["result"]] += 1
            continue
        reason = format_reason(outcome.get("error"))
        if outcome.get("status") == 409:
            raise make_concurrent_sync_error(location)
        if outcome.get("status") not in _RETRYABLE_STATUSES:
            raise OpenSearchError(
                f"{location} rejected the document {format_reason(outcome.get('_id'))} "
                f"(SOURCE:PAGE_ID): {reason}. Fix the cause, and sync again."
            )
        rejected.append(action)
    return rejected, reason


def make_concurrent_sync_error(location: Location) -> OpenSearchError:
    return OpenSearchError(
        f"Another sync of the same source wrote to {location}. Wait for it to end, and sync again."
    )
