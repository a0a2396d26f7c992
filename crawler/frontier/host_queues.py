"""A request queue for each host, with its concurrency limit and delay."""

import time
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from crawler.config.crawl_plan import Seed
from crawler.fetch.types import STATUS_NO_RESPONSE
from crawler.frontier.request import FrontierRequest, HostResponse
from crawler.limits import MAX_WAIT_SECONDS
from index_store import urls

DIRECTORY_CONCURRENCY = 64
_OVERLOAD_STATUS_CODES = (STATUS_NO_RESPONSE, 429, 502, 503, 504)
_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.05, 1.0
_DISABLE_AFTER_FAILURES, _DISABLE_AFTER_SECONDS = 20, 45
_SLOW_LATENCY_FACTOR, _SLOW_LATENCY_SECONDS = 4, 0.5


class PolitenessPolicy(NamedTuple):
    max_concurrency: int = 8
    min_delay: float = 0.0
    """The minimum number of seconds between two requests to a host."""
    is_remote: bool = False
    """Whether requests wait in Redis, so that a delay holds only with one in flight."""


class HostQueue:
    """Its concurrency limit grows additively, and halves when the host is overloaded."""

    def __init__(self, policy: PolitenessPolicy, now: float) -> None:
        self.policy = policy
        self.requests: deque[FrontierRequest] = deque()
        self.in_flight_count = 0
        self.concurrency_limit = 1.0
        self.ready_at = 0.0
        self.min_delay = policy.min_delay
        self.crawl_delay = 0.0
        self.disabled_reason: str | None = None
        self._last_request: FrontierRequest | None = None
        self._has_responded = False
        self._backoff = 0.0
        self._backed_off_at = self._paused_until = 0.0
        self._consecutive_failures = 0
        self._succeeded_at = now
        self._latency = self._baseline_latency = 0.0

    @property
    def has_free_slot(self) -> bool:
        is_serial = self.crawl_delay or (self.min_delay and self.policy.is_remote)
        limit = 1 if is_serial and not self.disabled_reason else int(self.concurrency_limit)
        return self.in_flight_count < limit

    def allow_full_concurrency(self) -> None:
        """This has no effect once a response or a failure has set the limit."""
        if not self._has_responded and not self._backoff:
            self.concurrency_limit = self.policy.max_concurrency

    def start_request(self, now: float) -> FrontierRequest:
        self.in_flight_count += 1
        self.ready_at = now + (0 if self.disabled_reason else max(self.min_delay, self._backoff))
        self._last_request = self.requests.popleft()
        return self._last_request

    def finish_request(self, request: FrontierRequest, now: float) -> None:
        self.in_flight_count -= 1
        if (response := request.host_response) is None:
            # Nothing was sent, as for a URL that robots.txt disallows, so no delay is due.
            if request is self._last_request:
                self.ready_at = min(self.ready_at, max(now, self._paused_until))
            return
        if response.status in _OVERLOAD_STATUS_CODES:
            self._record_overload(response, now)
        else:
            self._record_success(response.latency, now)
        if (self.crawl_delay or self.policy.is_remote) and not self.disabled_reason:
            self._pause_until(now + max(self.crawl_delay, self.min_delay - response.latency))

    def _pause_until(self, deadline: float) -> None:
        self._paused_until = max(self._paused_until, deadline)
        self.ready_at = max(self.ready_at, deadline)

    def _record_overload(self, response: HostResponse, now: float) -> None:
        self._consecutive_failures += 1
        self._back_off(response.latency, now)
        retry_after = response.retry_after or 0
        if retry_after > MAX_WAIT_SECONDS:
            self.disabled_reason = f"the server asked for a pause of {retry_after:,.0f} s"
        elif (
            self._consecutive_failures >= _DISABLE_AFTER_FAILURES
            and now - self._succeeded_at > _DISABLE_AFTER_SECONDS
        ):
            self.disabled_reason = f"the host stopped responding; last, {response.error}"
        else:
            self._pause_until(now + max(retry_after, self._backoff))

    def _back_off(self, latency: float, now: float) -> None:
        # A request sent before the last backoff says nothing about the lower rate.
        if now - latency >= self._backed_off_at:
            self._backed_off_at = now
            self.concurrency_limit = max(1.0, self.concurrency_limit / 2)
            self._backoff = min(max(self._backoff * 2, _MIN_BACKOFF_SECONDS), _MAX_BACKOFF_SECONDS)

    def _record_success(self, latency: float, now: float) -> None:
        self._consecutive_failures, self._succeeded_at = 0, now
        if not self._has_responded:
            self.allow_full_concurrency()
            self._has_responded, self._latency, self._baseline_latency = True, latency, latency
        self._latency += (latency - self._latency) / 8
        # The baseline rises slowly, so that a site's slower section is not throttled for ever.
        self._baseline_latency = min(self._latency, self._baseline_latency * 1.02 + 0.001)
        threshold = max(self._baseline_latency * _SLOW_LATENCY_FACTOR, _SLOW_LATENCY_SECONDS)
        if min(self._latency, latency) > threshold:
            self._back_off(latency, now)
        else:
            limit = self.concurrency_limit
            self.concurrency_limit = min(limit + 1 / limit, self.policy.max_concurrency)
            self._backoff = self._backoff / 2 if self._backoff > 0.01 else 0.0


class HostQueues:
    def __init__(
        self, policy: PolitenessPolicy, policies_by_host: Mapping[str, PolitenessPolicy] = {}
    ) -> None:
        self.policy = policy
        self.queued_count = 0
        self.next_ready_at: float | None = None
        """When the first delayed host becomes ready, as of the last `pop_ready_request`."""
        self._policies_by_host = policies_by_host
        self._queues: dict[str, HostQueue] = {}
        self._candidates: dict[HostQueue, None] = {}
        self._in_flight: dict[FrontierRequest, HostQueue] = {}

    def get_queue(self, request: FrontierRequest) -> HostQueue:
        seed = request.seed
        key = seed.source if seed.is_directory else urls.get_authority(request.url)
        if (queue := self._queues.get(key)) is None:
            policy = self._select_policy(seed, request.url)
            queue = self._queues[key] = HostQueue(policy, time.monotonic())
        return queue

    def _select_policy(self, seed: Seed, url: str) -> PolitenessPolicy:
        if seed.is_directory:
            return PolitenessPolicy(DIRECTORY_CONCURRENCY)
        hosts = urls.get_hostname(url), urls.get_authority(url)
        return next(filter(None, map(self._policies_by_host.get, hosts)), self.policy)

    def list_disabled_hosts(self) -> dict[str, str]:
        """Each disabled host, with the reason."""
        return {key: q.disabled_reason for key, q in self._queues.items() if q.disabled_reason}

    def set_crawl_delay(self, request: FrontierRequest, crawl_delay: float) -> float:
        """Apply a robots.txt's Crawl-delay, and return the delay between requests."""
        queue = self.get_queue(request)
        if crawl_delay > 0:
            queue.crawl_delay = crawl_delay
        return max(queue.crawl_delay, queue.min_delay)

    def allow_full_concurrency(self, request: FrontierRequest, delay: float) -> None:
        """Call it once robots.txt is read, so that a slow first page does not block its host."""
        queue = self.get_queue(request)
        queue.ready_at = max(queue.ready_at, time.monotonic() + delay)
        queue.allow_full_concurrency()
        self._candidates[queue] = None

    def push_request(self, request: FrontierRequest, *, at_front: bool = False) -> None:
        queue = self.get_queue(request)
        if (rate := request.seed.options.rate) and not request.seed.is_directory:
            queue.min_delay = max(queue.min_delay, 1 / rate)
        (queue.requests.appendleft if at_front else queue.requests.append)(request)
        self.queued_count += 1
        self._candidates[queue] = None

    def pop_ready_request(self) -> FrontierRequest | None:
        """Round-robin over the hosts. The request holds a slot until `release_slot`."""
        now, self.next_ready_at = time.monotonic(), None
        request, visited = None, []
        for queue in self._candidates:
            if not queue.requests or not queue.has_free_slot:
                visited.append(queue)
            elif queue.ready_at > now:
                self.next_ready_at = min(self.next_ready_at or queue.ready_at, queue.ready_at)
            else:
                request = queue.start_request(now)
                visited.append(queue)
                break
        for queue in visited:
            del self._candidates[queue]
        if request:
            self.queued_count -= 1
            request.host_response = None
            self._in_flight[request] = visited[-1]
            self._candidates[visited[-1]] = None
        return request

    def release_slot(self, request: FrontierRequest) -> None:
        """Idempotent."""
        if queue := self._in_flight.pop(request, None):
            queue.finish_request(request, time.monotonic())
            self._candidates[queue] = None
