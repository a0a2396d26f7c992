"""Pages that left the index on a response that may not last. Later refreshes ask for them again."""

from collections.abc import Container

from crawler.fetch.types import PERMANENT_REDIRECT_CODES
from crawler.frontier.crawldb import CrawlDb
from index_store.catalog.outcomes import Outcome, ReasonCode
from index_store.catalog.records import UrlRecord

MAX_RECHECKS = 5
_META_KEY = "lost_pages"


class LostPages:
    def __init__(self, crawldb: CrawlDb) -> None:
        self.rechecked_ids: set[int] = set()
        self._crawldb = crawldb
        stored = crawldb.catalog.get_meta(_META_KEY, dict)
        self._recheck_counts: dict[int, int] = {int(key): count for key, count in stored.items()}
        self._removed_ids = [
            record.id
            for record in crawldb.catalog.iter_records_with_outcome(Outcome.OUT_OF_SCOPE)
            if record.reason_code == ReasonCode.REMOVED
        ]
        """Those of `sitesift remove`, which `--undo` may have lifted."""

    def add_if_lost(self, record: UrlRecord) -> None:
        if (
            record.document is None
            and record.status not in PERMANENT_REDIRECT_CODES
            and record.fetched_at
        ):
            self._recheck_counts[record.id] = 0

    def list_records(self, seed_ids: Container[int | None]) -> list[UrlRecord]:
        url_ids = sorted({*self._recheck_counts, *self._removed_ids})
        records = map(self._crawldb.get_record_by_id, url_ids)
        return [r for r in records if r.seed in seed_ids and r.document is None]

    def save_counts(self, requested_ids: Container[int]) -> None:
        """A page is asked for MAX_RECHECKS times; a link to it still leads to it after that."""
        for url_id in list(self._recheck_counts):
            record = self._crawldb.get_record_by_id(url_id)
            # An outage says nothing about the page.
            is_answered = record.outcome != Outcome.FAILED or record.status in (401, 403)
            if url_id in self.rechecked_ids and url_id in requested_ids and is_answered:
                self._recheck_counts[url_id] += 1
            if record.document or self._recheck_counts[url_id] >= MAX_RECHECKS:
                del self._recheck_counts[url_id]
        self._crawldb.catalog.set_meta(_META_KEY, self._recheck_counts)
