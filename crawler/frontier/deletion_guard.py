"""Decides, at a crawl's end, which of one site's deferred changes are applied."""

from collections import Counter, defaultdict
from collections.abc import Container
from typing import NamedTuple

from crawler.fetch.types import PERMANENT_REDIRECT_CODES, TEMPORARY_REDIRECT_CODES
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.page_profile import MAX_NOTICE_LENGTH, PageProfile
from crawler.frontier.scope import is_login_url
from crawler.frontier.soft_errors import SIGN_IN, SOFT_404
from index_store import urls
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import UrlRecord

_MIN_GUARDED_PAGES = 5
_INTENTIONAL_OUTCOMES = (Outcome.NOINDEX, Outcome.ROBOTS, Outcome.OUT_OF_SCOPE)
_SHARED_REDIRECT = Reason(
    Outcome.FAILED, ReasonCode.ERROR_PAGE, "it redirects, for now, to the same page as others do"
)
_ERROR_REDIRECT = _SHARED_REDIRECT._replace(message="it redirects to an error message")


class SiteChanges(NamedTuple):
    deferred: list[UrlRecord]
    """The stored pages that would be removed or rewritten."""
    page_count: int
    stale_count: int
    """The number of stored pages that could not be fetched."""
    needs_credentials: bool


def judge_denials_and_redirects(
    crawldb: CrawlDb, changes: SiteChanges, verdicts: dict[int, Reason], new_ids: Container[int]
) -> dict[int, Reason]:
    """The reason for each stored page that is now denied, or leads to a page that is no page."""
    reasons = {}
    sources_by_key: defaultdict[object, list[UrlRecord]] = defaultdict(list)
    for record in changes.deferred:
        target = crawldb.resolve_alias(record)
        is_temporary = record.status in TEMPORARY_REDIRECT_CODES
        if record.outcome != Outcome.REDIRECTED:
            if changes.needs_credentials and record.status == 401:
                reasons[record.id] = SIGN_IN
            elif changes.needs_credentials and record.status == 403:
                sources_by_key[403].append(record)
        elif target.reason_code == ReasonCode.LOGIN_PAGE or (
            is_login_url(target.url) and (is_temporary or not target.document)
        ):
            reasons[record.id] = SIGN_IN
        elif target.id in verdicts or target.outcome == Outcome.GONE:
            if verdicts.get(target.id, SOFT_404) != SOFT_404:
                reasons[record.id] = verdicts[target.id]
        elif target.outcome == Outcome.INDEXED and target.id not in new_ids:
            # Deleted pages often lead to the home page; so do private ones, without a session.
            if is_temporary and changes.needs_credentials:
                sources_by_key[target.id].append(record)
        elif record.status not in PERMANENT_REDIRECT_CODES:
            notice = _read_notice(crawldb, target.url, target.document)
            if notice and notice.hint and not _has_same_title(crawldb, record, notice):
                reasons[record.id] = _ERROR_REDIRECT
            elif is_temporary or notice:  # static sites move pages by meta refresh
                sources_by_key[_get_redirect_key(target)].append(record)
    shared_reason = SIGN_IN if changes.needs_credentials else _SHARED_REDIRECT
    for sources in sources_by_key.values():
        reasons |= {source.id: shared_reason for source in sources if len(sources) > 1}
    return reasons


def _read_notice(crawldb: CrawlDb, url: str, document: int | None) -> PageProfile | None:
    stored = crawldb.catalog.get_text(document) if document else None
    if stored is None or len(text := stored.text.decode()) > MAX_NOTICE_LENGTH:
        return None
    return PageProfile(urls.get_origin(url) + "/", stored.title.decode(), text)


def _has_same_title(crawldb: CrawlDb, source: UrlRecord, target: PageProfile) -> bool:
    """Whether the stored page has only moved."""
    old = _read_notice(crawldb, source.url, crawldb.catalog.get_page_state(source.id).document)
    return old is not None and old.title == target.title and old.hint is target.hint


def _get_redirect_key(target: UrlRecord) -> str:
    """Without the query if it only names the source, as in /sorry?from=/a."""
    path, _, query = target.url.partition("?")
    return path if "/" in query or "%2f" in query.lower() else target.url


def judge_losses(
    crawldb: CrawlDb, changes: SiteChanges, verdicts: dict[int, Reason]
) -> dict[int, Reason]:
    """The reason for each page that would be lost, if they are most of the site."""
    records = [record for record in changes.deferred if record.id not in verdicts]
    targets = {record.id: crawldb.resolve_alias(record) for record in records}
    target_counts = Counter(target.id for target in targets.values())
    losses = {}
    for record in records:
        target = targets[record.id]
        if target.outcome != Outcome.INDEXED:
            losses[record.id] = target.reason
        elif target_counts[target.id] > 1 and target is not record:
            losses[record.id] = f"it now gives the same page as others do ({target.url})"
    failed_count = changes.stale_count + len(changes.deferred) - len(records)
    is_majority = changes.page_count >= _MIN_GUARDED_PAGES and (
        len(losses) * 2 > changes.page_count
    )
    is_outage = len(losses) + failed_count == changes.page_count and not any(
        record.outcome in _INTENTIONAL_OUTCOMES for record in records
    )
    if not is_majority and not is_outage:
        return {}
    return {
        url_id: Reason(Outcome.FAILED, ReasonCode.MASS_DELETION, message)
        for url_id, message in losses.items()
    }
