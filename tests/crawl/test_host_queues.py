"""How a host's concurrency follows its load, on a clock that the test advances."""

import time

import pytest

from crawler.config.crawl_plan import Seed
from crawler.frontier.host_queues import HostQueue, HostQueues, PolitenessPolicy
from crawler.frontier.request import FrontierRequest, HostResponse

SEED = Seed(1, "http://a.test/", "http://a.test/", True)


class HostQueueDriver:
    def __init__(self):
        self.now = 1.0
        self.queue = HostQueue(PolitenessPolicy(), self.now)

    def serve_requests(self, count, status=200, latency=0.05):
        """Returns the concurrency limit afterwards."""
        for _ in range(count):
            self.now = max(self.now, self.queue.ready_at)
            self.queue.requests.append(FrontierRequest(SEED.url, SEED, 0))
            request = self.queue.start_request(self.now)
            self.now += latency
            request.host_response = HostResponse(status, latency)
            self.queue.finish_request(request, self.now)
        return int(self.queue.concurrency_limit)


@pytest.mark.parametrize(
    "overload", [{"status": 429}, {"status": 503}, {"status": 0, "latency": 20}, {"latency": 3}]
)
def test_concurrency_drops_under_overload_and_then_recovers(overload):
    driver = HostQueueDriver()
    assert driver.serve_requests(10) == 8
    assert driver.serve_requests(6, **overload) == 1
    assert driver.serve_requests(60) == 8
    assert driver.queue.ready_at <= driver.now


@pytest.mark.parametrize("response", [{"status": 404}, {"status": 500}, {"latency": 3}])
def test_error_pages_and_constant_latency_are_not_overload(response):
    assert HostQueueDriver().serve_requests(50, **response) == 8


def test_a_host_that_stops_responding_is_disabled():
    driver = HostQueueDriver()
    driver.serve_requests(19, status=0, latency=20)
    assert driver.queue.disabled_reason is None
    driver.serve_requests(1, status=0, latency=20)
    assert "stopped responding" in driver.queue.disabled_reason


def test_reading_another_robots_txt_of_a_host_does_not_shorten_retry_after():
    queues = HostQueues(PolitenessPolicy(min_delay=0.01))
    queues.push_request(FrontierRequest(SEED.url, SEED, 0))
    request = queues.pop_ready_request()
    request.host_response = HostResponse(429, 0.05, retry_after=300)
    queues.release_slot(request)
    queues.push_request(request)
    https_request = FrontierRequest("https://a.test/", SEED, 0)
    queues.allow_full_concurrency(https_request, queues.set_crawl_delay(https_request, 0))
    assert queues.pop_ready_request() is None
    assert queues.next_ready_at > time.monotonic() + 200
