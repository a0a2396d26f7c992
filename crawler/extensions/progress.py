"""A crawl's progress, for the terminal, for `status` and for Prometheus."""

import time
from collections import deque
from contextlib import ExitStack, closing
from typing import Any

from crawler.config.options import Options
from crawler.extensions.console import Console
from crawler.frontier.frontier import FrontierProgress
from index_store.catalog.outcomes import Outcome
from index_store.catalog.writer import CatalogWriter
lazy from crawler.extensions.metrics import Metrics

_RATE_SAMPLE_COUNT = 10


class ProgressReporter:
    def __init__(self, options: Options, console: Console, resources: ExitStack) -> None:
        self._console = console
        self._samples = deque([(time.monotonic(), 0)], maxlen=_RATE_SAMPLE_COUNT)
        self._started_at = time.monotonic()
        self._earlier_fetched_count = 0
        self._metrics = None
        if "metrics_port" in options:
            self._metrics = resources.enter_context(closing(Metrics(options)))

    def resume_from(self, progress: dict[str, Any]) -> None:
        """Continue the totals of a stopped crawl. The time between its runs does not count."""
        if "seconds" in progress:
            self._started_at -= progress["seconds"]
            self._earlier_fetched_count = progress["fetched"]

    def update(self, frontier: FrontierProgress, catalog: CatalogWriter) -> dict[str, Any]:
        now, (oldest_time, oldest_count) = time.monotonic(), self._samples[0]
        self._samples.append((now, frontier.fetched_count))
        outcomes = catalog.get_outcome_counts()
        rate = (frontier.fetched_count - oldest_count) / max(now - oldest_time, 0.001)
        progress: dict[str, Any] = {
            "pages": outcomes.get(Outcome.INDEXED, 0),
            "fetched": self._earlier_fetched_count + frontier.fetched_count,
            "seconds": round(now - self._started_at, 3),
            "queue": frontier.queued_count,
            "rate": round(rate, 1),
            **frontier.change_counts,
            "failed": frontier.change_counts["failed"] + frontier.change_counts["kept"],
        }
        line = "{pages:,} pages · {queue:,} queued · {rate:,.0f}/s · {failed:,} failed"
        self._console.show_progress(line.format(**progress))
        if self._metrics:
            self._metrics.update_fetch_metrics(
                frontier.fetched_count, frontier.fetched_bytes, outcomes, frontier.queued_count
            )
            self._metrics.update_index_metrics(catalog)
        return progress
