"""Detects that a signed-in session has ended: a page that it could read is now denied."""

from collections import defaultdict
from dataclasses import dataclass, field

from crawler.extract.page import LOGIN_TITLE
from crawler.fetch.error_phrases import Hint, find_hint
from crawler.fetch.types import STATUS_NOT_MODIFIED, TEMPORARY_REDIRECT_CODES, FetchResult
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.host_queues import HostQueues
from crawler.frontier.page_profile import MAX_NOTICE_LENGTH
from crawler.frontier.request import FrontierRequest
from crawler.frontier.scope import is_login_url
from index_store import urls
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.document import Document

SESSION_ENDED = Reason(Outcome.FAILED, ReasonCode.SESSION_ENDED, "the session has ended")
_MAX_DENIALS_PER_CHECK = 16
_MAX_FORM_LENGTH = 500


@dataclass(slots=True)
class _Session:
    canary: FrontierRequest | None = None
    """The last request that succeeded before the denials."""
    denied_urls: list[str] = field(default_factory=list)
    """Those that no successful check has followed."""
    redirect_paths: set[str] = field(default_factory=set)
    check: FrontierRequest | None = None
    checked_count: int = 0
    denials_per_check: int = 1
    denied_stored_request: FrontierRequest | None = None
    has_succeeded: bool = False
    has_ended: bool = False

    @property
    def has_denied_all(self) -> bool:
        """Redirects to several paths are a site that has moved."""
        is_denied = not self.has_succeeded and self.denied_stored_request is not None
        return is_denied and len(self.redirect_paths) <= 1


class SessionMonitor:
    """One denial may be about its page, so the monitor asks again for a page that succeeded."""

    def __init__(self, fetch_queue: FetchQueue, host_queues: HostQueues) -> None:
        self._fetch_queue, self._host_queues = fetch_queue, host_queues
        self._sessions: defaultdict[str, _Session] = defaultdict(_Session)

    def list_ended_sessions(self) -> dict[str, list[str]]:
        """The URLs that were denied, by origin."""
        return {origin: s.denied_urls for origin, s in self._sessions.items() if s.has_ended}

    def record_page(self, request: FrontierRequest, result: FetchResult, was_indexed: bool) -> None:
        origin = urls.get_origin(request.url)
        session = self._sessions[origin]
        # Some sites hide private pages behind a 404.
        if _is_denial(result) or (was_indexed and result.status == 404):
            session.denied_urls.append(request.url)
            if result.location and (target := urls.resolve_url(result.location, request.url)):
                session.redirect_paths.add(target.partition("?")[0])
            session.denied_stored_request = (
                request if was_indexed else session.denied_stored_request
            )
            seed = request.seed
            is_seed_untried = (
                seed.url not in session.denied_urls and urls.get_origin(seed.url) == origin
            )
            if session.has_denied_all and is_seed_untried:  # as with --retry-failed
                session.canary, session.has_succeeded = FrontierRequest(seed.url, seed, 0), True
            if session.has_denied_all and (
                is_sign_in(result) or len(session.denied_urls) >= _MAX_DENIALS_PER_CHECK
            ):
                self._end_session(session, request)
            elif len(session.denied_urls) >= session.denials_per_check:
                self._start_check(session)
        elif result.page or (result.status == STATUS_NOT_MODIFIED and was_indexed):
            is_target = request.url.partition("?")[0] in session.redirect_paths
            is_repeatable = result.is_replayable and not request.location
            session.has_succeeded |= not is_target
            if is_repeatable and not is_target and not (session.canary and session.denied_urls):
                session.canary = request

    def record_probe(self, request: FrontierRequest, result: FetchResult) -> None:
        session = self._sessions.get(urls.get_origin(request.url))
        if session is None or request is not session.check:
            return
        session.check = None
        if _is_denial(result) or result.status == 404:
            self._end_session(session, request)
        else:
            del session.denied_urls[: session.checked_count]
            session.denials_per_check = min(session.denials_per_check * 2, _MAX_DENIALS_PER_CHECK)

    def verify_sessions(self) -> Steps:
        """Return once each denial is explained."""
        for session in list(self._sessions.values()):
            if session.has_denied_all and session.denied_stored_request:
                self._end_session(session, session.denied_stored_request)
            while session.canary and session.denied_urls and not session.has_ended:
                self._start_check(session)
                assert session.check
                yield session.check.key

    def _start_check(self, session: _Session) -> None:
        if session.canary and not session.check and not session.has_ended:
            session.checked_count = len(session.denied_urls)
            session.check = self._fetch_queue.enqueue_probe(session.canary.url, session.canary.seed)

    def _end_session(self, session: _Session, request: FrontierRequest) -> None:
        session.has_ended = True
        self._host_queues.get_queue(request).disabled_reason = SESSION_ENDED.message


def is_sign_in(result: FetchResult) -> bool:
    if result.status == 401 or (result.location and is_login_url(result.location)):
        return True
    if result.page is None:
        return False
    document = result.noindex_document or result.page.document
    is_notice = result.page.noindex and len(document.text) <= MAX_NOTICE_LENGTH
    return result.page.is_login_page or (
        is_notice and find_hint(f"{document.title} {document.text}") is Hint.SIGN_IN
    )


def asks_to_sign_in(document: Document) -> bool:
    """Weak evidence, which only starts a check."""
    title, text = document.title, document.text
    return len(text) <= _MAX_FORM_LENGTH and bool(
        LOGIN_TITLE.search(title) or find_hint(f"{title} {text}") is Hint.SIGN_IN
    )


def _is_denial(result: FetchResult) -> bool:
    if result.reason and result.reason.code == ReasonCode.BOT_CHECK:
        return False
    if (page := result.page) and (page.noindex or asks_to_sign_in(page.document)):
        return True
    return result.status in (403, *TEMPORARY_REDIRECT_CODES) or is_sign_in(result)
