"""Prometheus metrics of a crawl or a worker. They are scraped, never pushed."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from crawler.config.options import Options
from index_store.catalog.outcomes import Outcome
from index_store.catalog.reader import CatalogReader
from index_store.errors import DamagedIndexError, SitesiftError
from index_store.store.manifest import read_manifest


class Metrics(Collector):
    def __init__(self, options: Options) -> None:
        self._fetch_metrics: list[Metric] = []
        self._index_metrics: list[Metric] = []
        self.update_fetch_metrics(0, 0, {}, 0)
        registry = CollectorRegistry()
        registry.register(self)
        port, host = options["metrics_port"], options.get("metrics_host", "127.0.0.1")
        try:
            self._server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise SitesiftError(
                f"Can't serve metrics on {host}:{port}: {error.strerror}. "
                "Choose another --metrics-port."
            ) from None

    def collect(self) -> Iterator[Metric]:
        return iter([*self._fetch_metrics, *self._index_metrics])

    def update_fetch_metrics(
        self, url_count: int, byte_count: int, outcomes: Mapping[str, int], queue_length: int
    ) -> None:
        by_outcome = GaugeMetricFamily("sitesift_urls", "URLs by outcome", labels=["outcome"])
        for outcome, count in outcomes.items():
            by_outcome.add_metric([str(outcome)], count)
        self._fetch_metrics = [
            CounterMetricFamily("sitesift_fetched", "URLs fetched", url_count),
            CounterMetricFamily("sitesift_fetched_bytes", "Decompressed content bytes", byte_count),
            GaugeMetricFamily("sitesift_pages", "Pages", outcomes.get(Outcome.INDEXED, 0)),
            GaugeMetricFamily("sitesift_queue", "URLs that await a response", queue_length),
            by_outcome,
        ]

    def update_index_metrics(self, catalog: CatalogReader) -> None:
        try:
            indexed_revision = read_manifest(catalog.path.parent).revision
        except DamagedIndexError:  # no manifest exists before the first commit
            indexed_revision = 0
        lag = max(catalog.get_revision() - indexed_revision, 0)
        self._index_metrics = [
            GaugeMetricFamily("sitesift_index_lag", "Changes not yet searchable", lag)
        ]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
