"""Applies fetch results to the searchable pages. A possible loss is deferred to the crawl's end."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator

from crawler.fetch.types import PERMANENT_REDIRECT_CODES
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.dedup import DuplicateDetector
from crawler.frontier.lost_pages import LostPages
from crawler.frontier.spill import SpillingDict, SpillingSet
from crawler.frontier.suspects import SuspectCollector
from index_store import urls
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import PageState, ParseData, UrlRecord

_ABSENT = PageState(None, False)
_MAX_MINOR_LOST_WORDS, _MAX_MINOR_LOST_RATIO = 4, 0.1
_OTHER_SEED = Reason(
    Outcome.FAILED, ReasonCode.SCOPE, "another seed could not read it; crawl its own seed"
)


class PagePublisher:
    def __init__(
        self, crawldb: CrawlDb, suspects: SuspectCollector, absent_seed_ids: Container[int | None]
    ) -> None:
        """`absent_seed_ids` are the index's seeds that this crawl does not refresh."""
        self.change_counts: Counter[str] = Counter()
        """Of pages that are new, changed, unchanged, removed, failed, or kept after a failure."""
        self.published_ids = SpillingSet[int](crawldb.spill_store)
        self.new_ids = SpillingSet[int](crawldb.spill_store)
        self.foreign_ids: set[int] = set()
        """The pages that stay, with their seed, although this crawl could not read them."""
        self.duplicates = DuplicateDetector(crawldb, self.published_ids)
        self.lost_pages = LostPages(crawldb)
        # By origin
        self.page_counts: Counter[str] = Counter()
        self.old_page_counts: Counter[str] = Counter()
        self.stale_page_counts: Counter[str] = Counter()
        self.deferred: defaultdict[str, dict[int, UrlRecord]] = defaultdict(dict)
        self.challenged: defaultdict[str, list[UrlRecord]] = defaultdict(list)
        """The stored pages that got a bot check with an error status."""
        self._crawldb, self._catalog, self._suspects = crawldb, crawldb.catalog, suspects
        self._absent_seed_ids = absent_seed_ids
        self._states_before_provisional = SpillingDict[int, int](crawldb.spill_store)

    def publish_provisionally(self, record: UrlRecord) -> None:
        """Make a prefetched page searchable before the traversal reaches it."""
        is_login_page = record.reason_code == ReasonCode.LOGIN_PAGE
        if record.outcome != Outcome.INDEXED or not record.document or is_login_page:
            return
        parse_data = self._crawldb.get_parse_data(record)
        if not self.duplicates.has_seen_text(record.url, parse_data.signatures.text_hash):
            old = self._catalog.get_page_state(record.id)
            if not old.searchable or not self._is_major_change(old, record):
                self._states_before_provisional.setdefault(record.id, _pack_state(old))
                self._catalog.set_page(record.id, PageState(record.document, True), parse_data)

    def publish_page(self, record: UrlRecord, parse_data: ParseData | None = None) -> None:
        """Make a page match its record. Call it before the record gets its `crawl_order`."""
        self.published_ids.add(record.id)
        old = _unpack_state(self._states_before_provisional.pop(record.id))
        if record.crawl_order is None:
            old = _ABSENT
        stored = None if old else self._catalog.get_page_state(record.id)
        old = old or stored or _ABSENT
        new, origin = _get_page_state(record), urls.get_origin(record.url)
        self.page_counts[origin] += new.searchable
        if old.searchable:
            self.old_page_counts[origin] += 1
            if not new.searchable or self._is_major_change(old, record):
                self._defer_change(record, origin, old)
                return
            if record.error_code:
                self._count_stale_page(record, origin)
            else:
                self.change_counts["unchanged" if new == old else "changed"] += 1
        elif new.searchable:
            self.new_ids.add(record.id)
            self.change_counts["new"] += 1
        elif record.outcome in (Outcome.FAILED, Outcome.GONE):
            self.change_counts["failed"] += record.id not in self.lost_pages.rechecked_ids
        if self._crawldb.may_be_new_notice(record, old):
            self._suspects.add_response(record, None)
        if new != stored:
            self._catalog.set_page(record.id, new, parse_data)

    def _count_stale_page(self, record: UrlRecord, origin: str) -> None:
        self.stale_page_counts[origin] += 1
        self.change_counts["kept"] += 1
        if record.error_code == ReasonCode.BOT_CHECK:
            self.challenged[origin].append(record)

    def _defer_change(self, record: UrlRecord, origin: str, old: PageState) -> None:
        is_denied = record.outcome in (Outcome.FAILED, Outcome.ROBOTS, Outcome.NOINDEX) or (
            record.outcome == Outcome.REDIRECTED and record.status not in PERMANENT_REDIRECT_CODES
        )
        is_login_page = record.reason_code == ReasonCode.LOGIN_PAGE
        if record.seed in self._absent_seed_ids and (is_denied or is_login_page):
            # Its own seed may have credentials or --ignore-robots.
            self.foreign_ids.add(record.id)
            self.keep_page(record, _OTHER_SEED)
            return
        self.deferred[origin][record.id] = record
        if record.document and record.document != old.document:
            self._suspects.add_response(record, old.document)

    def _is_major_change(self, old: PageState, record: UrlRecord) -> bool:
        if not old.document or not record.document or old.document == record.document:
            return False
        before, after = map(self._catalog.get_text, (old.document, record.document))
        if not before or not after or before.title != after.title:
            return True
        old_words = set(before.text.split())
        lost_count = len(old_words.difference(after.text.split()))
        return lost_count > min(_MAX_MINOR_LOST_WORDS, len(old_words) * _MAX_MINOR_LOST_RATIO)

    def reopen_page(self, record: UrlRecord) -> None:
        """Let `publish_page` be called again for `record`."""
        self.published_ids.discard(record.id)
        self.deferred.get(urls.get_origin(record.url), {}).pop(record.id, None)

    def iter_unreached_ids(self, requested_ids: Iterable[int]) -> Iterator[int]:
        """The URLs that had no page, gave one when prefetched, and were never visited."""
        for url_id in requested_ids:
            self._crawldb.limit_memory()
            if url_id not in self.published_ids:
                old = _unpack_state(self._states_before_provisional.get(url_id))
                had_page = (old or self._catalog.get_page_state(url_id)).searchable
                if (
                    not had_page
                    and self._crawldb.get_record_by_id(url_id).outcome == Outcome.INDEXED
                ):
                    yield url_id

    # At the crawl's end

    def apply_change(self, record: UrlRecord) -> None:
        new = _get_page_state(record)
        self.change_counts["changed" if new.searchable else "removed"] += 1
        self._catalog.set_page(record.id, new)
        self.lost_pages.add_if_lost(record)

    def keep_page(self, record: UrlRecord, reason: Reason) -> None:
        """Discard the new result, and its validators with it."""
        self.change_counts["kept"] += 1
        self._catalog.drop_content(record)
        self._crawldb.keep_stale_document(record, reason)

    def withdraw_page(self, record: UrlRecord, reason: Reason) -> None:
        """Undo the publication of a response that is no page."""
        if record.id in self.new_ids:
            self.new_ids.discard(record.id)
            self.change_counts["new"] -= 1
        elif reason.code == ReasonCode.SESSION_ENDED and self._crawldb.is_searchable(record):
            self._catalog.drop_content(record)  # a stored page that was only prefetched
            self._crawldb.keep_stale_document(record, reason)
            return
        was_counted = record.outcome in (Outcome.FAILED, Outcome.GONE)
        self.change_counts["failed"] += not was_counted and reason.outcome != Outcome.OUT_OF_SCOPE
        self._catalog.set_page(record.id, _ABSENT)
        self._crawldb.reject_result(record, reason)


def _pack_state(state: PageState) -> int:
    return (state.document or 0) << 1 | state.searchable


def _unpack_state(packed: int | None) -> PageState | None:
    return None if packed is None else PageState(packed >> 1 or None, bool(packed & 1))


def _get_page_state(record: UrlRecord) -> PageState:
    return PageState(record.document, bool(record.document) and record.outcome == Outcome.INDEXED)
