"""The server's log and Prometheus metrics. Neither is pushed to another host."""

import logging

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import Response

from index_store.api import Index
from index_store.utils.json_log import JsonFormatter

log = logging.getLogger("sitesift")

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


def start_logging(as_json: bool) -> None:
    handler = logging.StreamHandler()
    if as_json:
        handler.setFormatter(JsonFormatter())
    logging.root.addHandler(handler)
    log.setLevel(logging.INFO)


def log_request(route: str, status: int, seconds: float) -> None:
    """Log a request. The query and the client address are omitted for privacy."""
    fields = {"route": route, "status": status, "took_ms": round(seconds * 1000, 3)}
    log.info("%(route)s %(status)d %(took_ms).1f ms", fields, extra={"fields": fields})


class Metrics:
    def __init__(self, index: Index) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("sitesift_pages", "Pages", registry=registry).set_function(index.__len__)
        self._request_count = Counter(
            "sitesift_requests", "Requests handled", ["route", "status"], registry=registry
        )
        self._latency = Histogram(
            "sitesift_query_seconds",
            "Response time, including time in the queue",
            ["route"],
            buckets=_BUCKETS,
            registry=registry,
        )

    def record_request(self, route: str, status: int, seconds: float) -> None:
        self._request_count.labels(route, status).inc()
        self._latency.labels(route).observe(seconds)

    def serve_metrics(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"Content-Type": content_type})
