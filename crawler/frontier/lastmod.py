"""Records each page's sitemap `lastmod`, and for `--trust-lastmod` finds the pages to skip.

A `lastmod` is stored with the id of the document that was fetched for it, when a crawl ends.
So a failure or a kill leaves the old pair, and the page is requested again.
"""

import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import batched, islice
from typing import NamedTuple

from crawler.config.crawl_plan import Seed, SeedGroup
from crawler.extract.sitemap import parse_lastmod
from crawler.fetch.types import FetchResult
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.scope import Scope
from crawler.frontier.spill import SpillingDict, SpillingQueue, SpillStore
from crawler.frontier.visitor import YIELD_TO_LOOP
from index_store import urls
from index_store.catalog.outcomes import Outcome
from index_store.catalog.records import UrlRecord

_MAX_SAMPLE_SIZE = 20
"""For each origin. It detects 99 of 100 sitemaps that miss a change to a fifth of the pages."""
_BATCH_SIZE = 1000
_MAX_WARNINGS = 5
_NO_CANDIDATES = (
    "each lastmod has changed, is too recent or was not yet recorded, "
    "or its page is due for another reason"
)
_UNSETTLED = 2**62
"""Replaces a `lastmod` that a later change could keep. It is greater than any real one."""


class _Candidate(NamedTuple):
    url_id: int
    document: int
    """The document that was stored with the page's current `lastmod`."""


class _OriginCandidates:
    """The pages of one origin whose `lastmod` is unchanged, and a uniform sample of them."""

    def __init__(self, store: SpillStore) -> None:
        self.ids = SpillingQueue[int](store, is_one_of_many=True)
        self.changed_url: str | None = None
        """A page that has changed although its `lastmod` has not."""
        self._reservoir: list[_Candidate] = []

    def add_candidate(self, url_id: int, document: int) -> None:
        self.ids.append(url_id)
        if len(self._reservoir) < _MAX_SAMPLE_SIZE:
            self._reservoir.append(_Candidate(url_id, document))
        elif (index := int(random.random() * len(self.ids))) < _MAX_SAMPLE_SIZE:
            self._reservoir[index] = _Candidate(url_id, document)

    def draw_sample(self) -> list[_Candidate]:
        size = 0 if self.changed_url else min(math.isqrt(len(self.ids)), _MAX_SAMPLE_SIZE)
        return random.sample(self._reservoir, size)


class LastmodTracker:
    def __init__(self, crawldb: CrawlDb, fetch_queue: FetchQueue) -> None:
        self._causes: dict[str, str] = {}
        """By seed URL or origin, why none of its pages is skipped."""
        self._crawldb, self._catalog, self._fetch_queue = crawldb, crawldb.catalog, fetch_queue
        self._started_at = time.time()
        self._robots_filters: dict[str, Callable[[str], bool]] = {}
        self._lastmods = SpillingDict[str, int](crawldb.spill_store)
        """By URL, in milliseconds since the epoch."""

    def set_robots_filter(self, origin: str, is_allowed: Callable[[str], bool]) -> None:
        self._robots_filters[origin] = is_allowed

    def add_warning(self, url: str, cause: str) -> None:
        self._causes.setdefault(url, cause)

    def list_warnings(self) -> list[str]:
        causes = islice(self._causes.items(), _MAX_WARNINGS)
        return [f"--trust-lastmod skipped no page of {url}: {cause}." for url, cause in causes]

    def is_enabled(self, group: SeedGroup) -> bool:
        return self._fetch_queue.policy.trust_lastmod and not group.seeds[0].is_directory

    def may_skip_pages(self, group: SeedGroup, scope: Scope) -> bool:
        """Whether to read the group's sitemaps before its pages."""
        if not self.is_enabled(group) or all(seed.is_new for seed in group.seeds):
            return False
        # A sitemap's Request would replace the one that a callback builds for the same URL.
        if scope.has_spider_filter and (
            url := self._catalog.find_url_to_reparse(
                [seed.id for seed in group.seeds], group.seeds[0].options_hash
            )
        ):
            cause = f"the spider has changed, or yields its own requests or items, as for {url}"
            self.add_warning(group.seeds[0].url, cause)
            return False
        return True

    def add_sitemap(self, result: FetchResult, admitted_urls: Container[str]) -> bool:
        """Returns whether it has a valid `lastmod` for any of `admitted_urls`."""
        # A sitemap that is read after the pages, and was written during the crawl, may describe
        # newer pages than were fetched, whatever their lastmod says.
        is_newer = result.modified and (result.last_modified or 0) > self._started_at
        is_comparable = self._fetch_queue.is_prefetch_paused or not is_newer
        has_lastmod = False
        for url, text in result.lastmods:
            if url in admitted_urls and (lastmod := parse_lastmod(text)):
                has_lastmod = True
                is_settled = is_comparable and lastmod.end <= self._started_at
                value = round(lastmod.start * 1000) if is_settled else _UNSETTLED
                if self._lastmods.setdefault(url, value) < value:
                    self._lastmods[url] = value
        return has_lastmod

    def skip_unchanged_pages(self, group: SeedGroup, scope: Scope) -> Steps:
        """Mark the listed pages whose `lastmod` is unchanged, if a sample confirms it."""
        seed, seeds_by_id = group.seeds[0], {seed.id: seed for seed in group.seeds}
        candidates_by_origin, changed_ids = yield from self._compare_lastmods(scope, seed)
        samples = {origin: each.draw_sample() for origin, each in candidates_by_origin.items()}
        url_ids = [url_id for sample in samples.values() for url_id, _ in sample]
        if group.is_full_crawl and group.options.depth is group.options.max_pages is None:
            url_ids += changed_ids  # the traversal is certain to want them, so it need not wait
        for record in map(self._crawldb.get_record_by_id, url_ids):
            own_seed = seeds_by_id.get(record.seed or 0, seed)
            self._fetch_queue.enqueue_if_due(record, record.depth or 0, own_seed)
        for origin, candidates in candidates_by_origin.items():
            if cause := (yield from self._check_sample(candidates, samples[origin], seed)):
                self.add_warning(origin, cause)
                self._catalog.delete_lastmods(candidates.ids.drain())
            else:
                yield from self._mark_skipped(origin, candidates.ids.drain(), seed)
        if not candidates_by_origin:
            self.add_warning(seed.url, _NO_CANDIDATES)

    def _compare_lastmods(
        self, scope: Scope, seed: Seed
    ) -> Steps[tuple[dict[str, _OriginCandidates], list[int]]]:
        """Returns the candidates by origin, and the ids of the first pages with a new `lastmod`."""
        store = self._crawldb.spill_store
        candidates_by_origin = defaultdict[str, _OriginCandidates](lambda: _OriginCandidates(store))
        changed_ids: list[int] = []
        last_id = 0
        while rows := self._catalog.list_lastmods(last_id, _BATCH_SIZE):
            now, last_id = time.time(), rows[-1][0].id
            for stored_record, old_lastmod, document in rows:
                if (lastmod := self._lastmods.get(stored_record.url)) is None:
                    continue
                record = self._crawldb.cache_record(stored_record)
                if record.depth == 0 or record.fetched_at is None or scope.check_url(record.url):
                    continue
                if lastmod != old_lastmod:
                    if len(changed_ids) < _BATCH_SIZE:
                        changed_ids.append(record.id)
                elif record.document != document:
                    # An interrupted crawl has found it changed, unless robots.txt removed it.
                    if record.outcome != Outcome.ROBOTS:
                        candidates_by_origin[urls.get_origin(record.url)].changed_url = record.url
                        self._catalog.delete_lastmods([record.id])
                elif (
                    _is_current_page(record)
                    and record.options_hash == seed.options_hash
                    and record.fetched_at <= now  # a later time is from a wrong clock
                    and self._fetch_queue.is_due(record, seed)
                ):
                    origin = urls.get_origin(record.url)
                    candidates_by_origin[origin].add_candidate(record.id, document)
            yield from self._yield_to_loop()
        return candidates_by_origin, changed_ids

    def _check_sample(
        self, candidates: _OriginCandidates, sample: list[_Candidate], seed: Seed
    ) -> Steps[str | None]:
        """Returns why the origin's `lastmod` values are not trusted, if so."""
        is_confirmed, failure = False, ""
        for url_id, document in sample:
            record = self._crawldb.get_record_by_id(url_id)
            yield from self._fetch_queue.fetch_page(record, record.depth or 0, seed)
            if record.error_code or record.outcome == Outcome.ROBOTS:
                failure = f"{record.url}: {record.error or record.reason}"
            elif record.document == document:
                is_confirmed = True
            else:
                candidates.changed_url = record.url
        if candidates.changed_url:
            return f"{candidates.changed_url} has changed, but its sitemap lastmod has not"
        return None if is_confirmed else f"no sampled page could be checked, such as {failure}"

    def _mark_skipped(self, origin: str, url_ids: Iterable[int], seed: Seed) -> Steps:
        """The sample has loaded the origin's robots.txt. A page that it disallows stays due."""
        is_allowed = None if seed.options.ignore_robots else self._robots_filters.get(origin)
        for batch in batched(url_ids, _BATCH_SIZE, strict=False):
            for url_id in self._fetch_queue.requested_ids.filter_absent(batch):
                if not is_allowed or is_allowed(self._crawldb.get_record_by_id(url_id).url):
                    self._fetch_queue.skipped_ids.setdefault(url_id, seed.id)
            yield from self._yield_to_loop()

    def save_lastmods(self) -> None:
        """Store the `lastmod` of each page that this process fetched, once its result is final."""
        for url_ids in self._iter_batches(
            self._fetch_queue.requested_ids if self._lastmods else ()
        ):
            rows, outdated_ids = [], []
            for record in map(self._crawldb.get_record_by_id, url_ids):
                lastmod = self._lastmods.get(record.url)
                if lastmod is None or self._fetch_queue.is_pending(record.url):
                    continue
                if lastmod != _UNSETTLED and record.document and _is_current_page(record):
                    rows.append((record.id, lastmod, record.document))
                else:
                    outdated_ids.append(record.id)
            self._catalog.save_lastmods(rows)
            self._catalog.delete_lastmods(outdated_ids)

    def save_skipped_pages(self, published_ids: Container[int]) -> int:
        """Store which pages this crawl reached and did not request, and return their count."""
        skipped_count = 0
        for url_ids in self._iter_batches(self._fetch_queue.skipped_ids):
            reached_ids = [url_id for url_id in url_ids if url_id in published_ids]
            self._catalog.mark_lastmods_trusted(reached_ids, self._crawldb.crawl_id)
            skipped_count += len(reached_ids)
        return skipped_count

    def _iter_batches(self, url_ids: Iterable[int]) -> Iterator[tuple[int, ...]]:
        # A copy, because a spilled set can't be iterated while its database is written.
        queue = SpillingQueue(self._crawldb.spill_store, url_ids)
        for batch in batched(queue.drain(), _BATCH_SIZE, strict=False):
            self._crawldb.limit_memory()
            yield batch

    def _yield_to_loop(self) -> Steps:
        self._crawldb.limit_memory()
        yield YIELD_TO_LOOP


def _is_current_page(record: UrlRecord) -> bool:
    """Whether the last fetch of `record` succeeded and gave a page."""
    return record.outcome in (Outcome.INDEXED, Outcome.DUPLICATE) and record.error_code is None
