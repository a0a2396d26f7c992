"""The end of a crawl: judges the doubtful responses, and applies or holds back each change."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from crawler.config.crawl_plan import Seed
from crawler.frontier import deletion_guard
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.deletion_guard import SiteChanges
from crawler.frontier.publisher import PagePublisher
from crawler.frontier.session_monitor import SESSION_ENDED
from crawler.frontier.soft_errors import SOFT_404, judge_site
from crawler.frontier.suspects import SuspectCollector
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import UrlRecord

_PLACEHOLDER = Reason(
    Outcome.OUT_OF_SCOPE, ReasonCode.UNREACHED, "it replaced the pages of a site during an outage"
)


class SiteAlert(NamedTuple):
    origin: str
    records: list[UrlRecord]
    """Those that keep their old text. Each has its cause in `error_code` and `error`."""
    page_count: int
    has_session_ended: bool


class CrawlReview:
    def __init__(
        self,
        crawldb: CrawlDb,
        publisher: PagePublisher,
        seeds: list[Seed],
        is_confirmed: Callable[[str], bool],
    ) -> None:
        """`is_confirmed(origin)` tells whether the user has accepted that site's changes."""
        self._crawldb, self._publisher, self._is_confirmed = crawldb, publisher, is_confirmed
        self._credential_seed_ids = {seed.id for seed in seeds if seed.options.needs_credentials}

    def apply_changes(
        self,
        suspects: SuspectCollector,
        seed_records: list[UrlRecord],
        ended_sessions: dict[str, list[str]],
    ) -> list[SiteAlert]:
        publisher = self._publisher
        verdicts = self._judge_responses(suspects, seed_records)
        for origin, denied_urls in ended_sessions.items():
            denied = map(self._crawldb.get_or_create_record, denied_urls)
            for record in (*denied, *publisher.deferred[origin].values()):
                verdicts[record.id] = SESSION_ENDED
        held_back: defaultdict[str, list[UrlRecord]] = defaultdict(list, publisher.challenged)
        for origin, records in publisher.deferred.items():
            reasons = self._judge_changes(origin, list(records.values()), verdicts)
            for record in self._find_placeholders([records[url_id] for url_id in reasons]):
                if record.id not in verdicts:
                    publisher.withdraw_page(record, _PLACEHOLDER)
            for record in records.values():
                if record.id in reasons:
                    publisher.keep_page(record, reasons[record.id])
                    held_back[origin].append(record)
                else:
                    publisher.apply_change(record)
        deferred_ids = {url_id for records in publisher.deferred.values() for url_id in records}
        for url_id in verdicts.keys() - deferred_ids:
            publisher.withdraw_page(self._crawldb.get_record_by_id(url_id), verdicts[url_id])
        origins = list(held_back | ended_sessions)
        suspects.save_probes(set(origins))
        return [
            SiteAlert(o, held_back[o], publisher.old_page_counts[o], o in ended_sessions)
            for o in origins
        ]

    def _find_placeholders(self, held_back: list[UrlRecord]) -> list[UrlRecord]:
        """The new pages that `held_back` leads to, and their new duplicates on the way."""
        crawldb, placeholders = self._crawldb, {}
        for record in held_back:
            end = crawldb.resolve_alias(record)
            if end.id in self._publisher.new_ids:
                placeholders[end.id] = end
                hop = crawldb.get_record_by_id(record.target or end.id)
                if hop.outcome == Outcome.DUPLICATE and not crawldb.is_searchable(hop):
                    placeholders[hop.id] = hop
        return list(placeholders.values())

    def _judge_responses(
        self, suspects: SuspectCollector, seed_records: list[UrlRecord]
    ) -> dict[int, Reason]:
        verdicts: dict[int, Reason] = {}
        for origin, site_suspects, evidence in suspects.iter_sites(seed_records):
            if is_confirmed := self._is_confirmed(origin):
                evidence = evidence._replace(known_pages=evidence.pages)
            reasons = judge_site(site_suspects, evidence, self._publisher.page_counts[origin])
            verdicts |= {
                url_id: reason
                for url_id, reason in reasons.items()
                if not is_confirmed or reason.code != ReasonCode.ERROR_PAGE
            }
        return verdicts

    def _judge_changes(
        self, origin: str, records: list[UrlRecord], verdicts: dict[int, Reason]
    ) -> dict[int, Reason]:
        """The reason for each of `records` that keeps its old text."""
        crawldb, publisher, is_confirmed = (
            self._crawldb,
            self._publisher,
            self._is_confirmed(origin),
        )
        changes = SiteChanges(
            records,
            publisher.old_page_counts[origin],
            publisher.stale_page_counts[origin],
            any(record.seed in self._credential_seed_ids for record in records),
        )
        reasons = deletion_guard.judge_denials_and_redirects(
            crawldb, changes, verdicts, publisher.new_ids
        )
        reasons |= {record.id: verdicts[record.id] for record in records if record.id in verdicts}
        for record in records:
            if (reason := reasons.get(record.id)) is None:
                continue
            is_final = reason.code in (ReasonCode.BOT_CHECK, ReasonCode.SESSION_ENDED)
            if reason == SOFT_404 or (is_confirmed and not is_final):
                del reasons[record.id]
                if record.document:
                    crawldb.reject_result(record, reason)
        if not is_confirmed:
            reasons |= deletion_guard.judge_losses(crawldb, changes, reasons)
        return reasons
