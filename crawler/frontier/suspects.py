"""Collects the responses that may be error pages, and probes their sites for the evidence."""

import re
from collections import defaultdict
from collections.abc import Iterator

from crawler.config.crawl_plan import Seed
from crawler.fetch.error_phrases import Hint
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.page_profile import MAX_NOTICE_LENGTH, PageProfile, are_unrelated
from crawler.frontier.scope import Scope
from crawler.frontier.soft_errors import Change, ProbeEvidence, Suspect
from crawler.frontier.spill import SpillingQueue
from index_store import urls
from index_store.catalog.outcomes import Outcome, ReasonCode
from index_store.catalog.records import UrlRecord

_PROBE_NAME = "sitesift404check0k7x"
_MAX_PROBES_PER_SITE = 3
_KNOWN_PROBES = "not_found_pages"
"""A key of the catalog's meta: the URL, title and text of each site's last probes."""
_SUFFIX = re.compile(r"(\.(html?|php|aspx?|jsp)|/)$")


class SuspectCollector:
    def __init__(self, crawldb: CrawlDb, fetch_queue: FetchQueue) -> None:
        self._crawldb, self._catalog, self._fetch_queue = crawldb, crawldb.catalog, fetch_queue
        self._unread = SpillingQueue[tuple[UrlRecord, int | None]](crawldb.spill_store)
        self._suspects: defaultdict[str, dict[int, Suspect]] = defaultdict(dict)
        self._ordinary = defaultdict[str, SpillingQueue[UrlRecord]](
            lambda: SpillingQueue(crawldb.spill_store, is_one_of_many=True)
        )
        """New short pages that only a probe's text could show to be errors."""
        self._probe_triggers: defaultdict[str, list[str]] = defaultdict(list)
        self._probed_origins: set[str] = set()
        self._probe_pages: defaultdict[str, list[PageProfile]] = defaultdict(list)
        self._probe_redirects: defaultdict[str, list[str]] = defaultdict(list)
        self._known_probes = self._catalog.get_meta(_KNOWN_PROBES, dict) or {}

    def add_response(self, record: UrlRecord, old_document: int | None) -> None:
        self._unread.append((record, old_document))

    def note_catch_all(self, url: str) -> None:
        """`url` probably does not exist, and has answered 200."""
        self._probe_triggers[urls.get_origin(url)].append(url)

    def probe_sites(self, scope: Scope, seed: Seed) -> Steps:
        """Request a URL that can't exist, on each site that shows a sign of soft 404s."""
        self._read_responses()
        requests = []
        for origin, trigger_urls in self._probe_triggers.items():
            if origin not in self._probed_origins and not seed.is_directory:
                self._probed_origins.add(origin)
                candidates = dict.fromkeys(map(_build_probe_url, trigger_urls))
                probe_urls = [url for url in candidates if not scope.check_url(url)]
                for url in probe_urls[:_MAX_PROBES_PER_SITE]:
                    requests.append(self._fetch_queue.enqueue_probe(url, seed))
        self._probe_triggers.clear()
        for request in requests:
            result = yield from self._fetch_queue.wait_for_result(request)
            origin = urls.get_origin(request.url)
            if result.page and not result.page.is_login_page:
                document = result.page.document
                profile = PageProfile(request.url, document.title, document.text)
                profile.link_count = len(result.page.links)
                self._probe_pages[origin].append(profile)
            elif result.location and (target := seed.normalize_url(result.location, request.url)):
                self._probe_redirects[origin].append(target)

    def iter_sites(
        self, seed_records: list[UrlRecord]
    ) -> Iterator[tuple[str, list[Suspect], ProbeEvidence]]:
        self._read_responses()
        for origin in {**self._suspects, **self._ordinary}:
            known = [PageProfile(*fields) for fields in self._known_probes.get(origin, ())]
            pages = self._probe_pages[origin]
            if pages:
                # Some servers give the home page, or an app's shell, for any URL.
                homes = [
                    profile
                    for record in seed_records
                    if urls.get_origin(record.url) == origin and (profile := self._read(record))
                ]
                pages[:] = [page for page in pages if not any(map(page.has_same_text, homes))]
            suspects = list(self._suspects[origin].values())
            has_evidence = pages or self._probe_redirects[origin]
            for record in self._ordinary[origin].drain() if has_evidence else ():
                if profile := self._read(record):
                    suspects.append(Suspect(record, profile, None))
            yield origin, suspects, ProbeEvidence(pages, known, self._probe_redirects[origin])

    def save_probes(self, held_back_origins: set[str]) -> None:
        for origin, pages in self._probe_pages.items():
            if pages and origin not in held_back_origins:
                self._known_probes[origin] = [(page.url, page.title, page.text) for page in pages]
                self._catalog.set_meta(_KNOWN_PROBES, self._known_probes)

    def _read_responses(self) -> None:
        for record, old_document in self._unread.drain():
            self._crawldb.limit_memory()
            old = self._catalog.get_text(old_document) if old_document else None
            old_title = old.title.decode() if old else ""
            profile = self._read(record, old_title)
            if not profile or (not old and len(profile.text) > MAX_NOTICE_LENGTH):
                continue
            suspect = Suspect(record, profile, None)
            if old and old_document:
                old_profile = PageProfile(record.url, old_title, old.text.decode())
                old_profile.link_count = len(self._catalog.get_parse_data(old_document).links)
                suspect.change = Change.compare(old_profile, profile)
            origin, is_trigger = urls.get_origin(record.url), self._suggests_soft_404(suspect)
            if is_trigger:
                self._probe_triggers[origin].append(record.url)
            if old or is_trigger or suspect.hint or suspect.is_linkless or suspect.is_login_form:
                self._suspects[origin][record.id] = suspect
            else:
                self._ordinary[origin].append(record)

    def _suggests_soft_404(self, suspect: Suspect) -> bool:
        record = suspect.record
        if suspect.is_noindex and not suspect.change:
            return False
        if suspect.hint:
            return suspect.hint is Hint.NOT_FOUND
        if record.reason_code == ReasonCode.SAME_TEXT and record.target:
            return are_unrelated(record.url, self._crawldb.get_record_by_id(record.target).url)
        return suspect.has_lost_text or suspect.profile.echoes_path

    def _read(self, record: UrlRecord, old_title: str = "") -> PageProfile | None:
        title_and_text = self._crawldb.noindex_texts.get(record.id)
        is_page = record.outcome in (Outcome.INDEXED, Outcome.DUPLICATE) and not record.error_code
        if is_page and record.document and (stored := self._catalog.get_text(record.document)):
            title_and_text = stored.title.decode(), stored.text.decode()
        if not title_and_text or not record.document:
            return None
        profile = PageProfile(record.url, *title_and_text, old_title)
        profile.link_count = len(self._crawldb.get_parse_data(record).links)
        return profile


def _build_probe_url(url: str) -> str:
    """A sibling of `url`, because a server may treat each directory and suffix differently."""
    path = urls.get_path_and_query(url).partition("?")[0].partition("#")[0]
    suffix = match[0] if path != "/" and (match := _SUFFIX.search(path)) else ""
    directory = path.rstrip("/").rpartition("/")[0]
    return f"{urls.get_origin(url)}{directory}/{_PROBE_NAME}{suffix}"
