"""Follows a page's redirects. Each hop has its own stored outcome and scope check."""

from collections.abc import Container

from crawler.frontier.crawldb import LOGIN_PAGE, CrawlDb
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.order import QueueEntry
from crawler.frontier.request import ReceivedCookie
from crawler.frontier.scope import Scope, is_login_url
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import UrlRecord

LOGIN_REDIRECT_TARGET = LOGIN_PAGE._replace(outcome=Outcome.OUT_OF_SCOPE)


class RedirectResolver:
    def __init__(
        self, scope: Scope, crawldb: CrawlDb, fetch_queue: FetchQueue, visited_ids: Container[int]
    ) -> None:
        self._scope, self._crawldb, self._fetch_queue = scope, crawldb, fetch_queue
        self._visited_ids = visited_ids

    def follow_redirects(self, entry: QueueEntry, is_seed: bool) -> Steps[list[UrlRecord]]:
        """Fetch a URL and its redirect targets. The last record stands for the whole chain.

        A hop is first fetched without the chain's cookies, so that its result does not depend
        on whether a link or a redirect led to it first. It gets them if it then gives no page.
        """
        chain = [entry.record]
        requeued_ids, retried_ids = set(), set()
        while True:
            record = chain[-1]
            yield from self._fetch_queue.fetch_page(record, entry.depth, entry.seed)
            if record.id not in retried_ids and (cookies := self._find_needed_cookies(chain)):
                retried_ids.add(record.id)
                self._fetch_queue.requeue_url(record, entry.depth, entry.seed, cookies)
                continue
            if record.outcome != Outcome.REDIRECTED or record.target is None:
                return chain
            target = self._crawldb.get_record_by_id(record.target)
            is_dead_end = target.id in self._visited_ids and chain[0].id not in retried_ids
            if is_dead_end and self._fetch_queue.get_redirect_cookies(chain[1:]):
                target = chain[0]  # a later hop has set a cookie, but does not lead back
            if target in chain and target.id not in requeued_ids:
                # A hop of the loop may have set a cookie.
                requeued_ids.add(target.id)
                retried_ids.add(target.id)
                cookies = self._fetch_queue.get_redirect_cookies(chain)
                self._fetch_queue.requeue_url(target, entry.depth, entry.seed, cookies)
                chain.remove(target)
            elif target in chain or len(chain) > self._scope.max_redirects:
                too_often = f"more than {self._scope.max_redirects} times"
                message = f"it redirects {'in a loop' if target in chain else too_often}"
                self._mark_failed(chain[0], ReasonCode.REDIRECT_LOOP, message)
                return [*chain[1:], chain[0]]
            elif target.id in self._visited_ids:
                return [*chain, target]
            elif is_seed and is_login_url(target.url) and not is_login_url(record.url):
                message = f"it leads to a sign-in page, {target.url.partition('?')[0]}"
                self._mark_failed(record, ReasonCode.LOGIN_PAGE, message)
                self._crawldb.mark_skipped(target, LOGIN_REDIRECT_TARGET)
                return chain
            elif not is_seed and (reason := self._scope.check_url(target.url)):
                self._crawldb.mark_skipped(target, reason)
                return chain
            chain.append(target)

    def _find_needed_cookies(self, chain: list[UrlRecord]) -> tuple[ReceivedCookie, ...]:
        """The cookies of other hops, if the last hop has given no page without them."""
        *sources, record = chain
        if record.outcome == Outcome.INDEXED and record.reason_code != ReasonCode.LOGIN_PAGE:
            return ()
        if record.outcome == Outcome.REDIRECTED and record.target in self._visited_ids:
            # Many pages may redirect to one URL that sets the cookie, which is visited once.
            sources.append(self._crawldb.get_record_by_id(record.target or 0))
        elif record.outcome == Outcome.DUPLICATE:
            return ()
        return self._fetch_queue.get_redirect_cookies(sources)

    def _mark_failed(self, record: UrlRecord, code: ReasonCode, message: str) -> None:
        reason = Reason(Outcome.FAILED, code, message)
        self._crawldb.catalog.set_outcome(record, reason)
        self._crawldb.keep_stale_document(record, reason)
