"""The catalog's URL records, cached for a crawl. Each fetch result is stored as it arrives."""

import math
import time

from crawler.extract.formats import FEED_TYPE
from crawler.extract.llms_txt import is_llms_txt
from crawler.extract.page import Page
from crawler.fetch.error_phrases import Hint, find_hint
from crawler.fetch.types import STATUS_NOT_MODIFIED, TRANSIENT_STATUS_CODES, FetchResult
from crawler.frontier.page_profile import MAX_NOTICE_LENGTH
from crawler.frontier.record_cache import RecordCache
from crawler.frontier.spill import SpillingSet, SpillStore
from index_store.catalog.outcomes import INDEXED, Outcome, Reason, ReasonCode
from index_store.catalog.records import PageState, ParseData, Signatures, UrlRecord
from index_store.catalog.writer import CatalogWriter
from index_store.document import Document

LOGIN_PAGE = Reason(Outcome.INDEXED, ReasonCode.LOGIN_PAGE, "it is a sign-in page")
_APP_SHELL = Reason(
    Outcome.INDEXED,
    ReasonCode.APP_SHELL,
    "it has almost no text, which scripts seem to write; crawl with --render auto",
)
_NOINDEX = Reason(
    Outcome.NOINDEX, ReasonCode.NOINDEX, "a robots meta tag or X-Robots-Tag header says noindex"
)
_FEED = Reason(Outcome.UNSUPPORTED, ReasonCode.CONTENT, "it is a feed, so only its links are used")
_LLMS_TXT = _FEED._replace(message="it is a list of pages, so only its links are used")
_ITEM = Reason(Outcome.INDEXED, ReasonCode.ITEM, "a spider yielded it as an item")


def has_failed(record: UrlRecord) -> bool:
    return (
        record.outcome == Outcome.FAILED
        or record.error_code is not None
        or record.reason_code == ReasonCode.ROBOTS_UNAVAILABLE
    )


def has_unusable_links(record: UrlRecord) -> bool:
    """Whether the page has failed, and only its callback could build the requests for its links."""
    return record.error_code is not None and record.options_hash is None


class CrawlDb:
    def __init__(self, catalog: CatalogWriter, crawl_id: int | None) -> None:
        self.catalog = catalog
        self.crawl_id = crawl_id
        self.noindex_texts: dict[int, tuple[str, str]] = {}
        """The title and text of the noindex pages that may be error pages. Never stored."""
        last_crawl = catalog.get_last_crawl()
        self._started_at = last_crawl.started_at if last_crawl else math.inf
        self.spill_store = store = SpillStore(catalog.directory)
        self._stored_ids = SpillingSet[int](store)
        self._short_page_ids = SpillingSet[int](store)
        self._parse_data: dict[int, ParseData] = {}
        self._records = records = RecordCache(catalog, store.cache_size)
        self.cache_record = records.cache_record
        self.find_record = records.find_record
        self.get_or_create_record = records.get_or_create_record
        self.get_record_by_id = records.get_record_by_id
        store.share_type(UrlRecord, lambda record: record.id, records.get_record_by_id)

    def close(self) -> None:
        self.spill_store.close()

    def limit_memory(self) -> None:
        """Call it only where a commit could happen: each changed record must have been saved."""
        self._records.evict_if_full()
        self.spill_store.spill_full_dicts()
        if len(self._parse_data) > self.spill_store.cache_size // 10:
            self._parse_data.clear()

    def resolve_alias(self, record: UrlRecord) -> UrlRecord:
        """The end of a chain of redirects and duplicates, by this crawl's results."""
        seen_ids = set()
        while record.target and record.id not in seen_ids:
            seen_ids.add(record.id)
            record = self.get_record_by_id(record.target)
        return record

    def get_parse_data(self, record: UrlRecord) -> ParseData:
        assert record.document is not None
        return self._parse_data.get(record.id) or self.catalog.get_parse_data(record.document)

    def is_searchable(self, record: UrlRecord) -> bool:
        return self.catalog.get_page_state(record.id).searchable

    def release_parse_data(self, record: UrlRecord) -> None:
        self._parse_data.pop(record.id, None)

    def mark_skipped(self, record: UrlRecord, reason: Reason) -> None:
        """Record why a URL is not fetched, unless it has a result already."""
        if record.fetched_at is None and record.document is None:
            self.catalog.set_outcome(record, reason)

    def clear_result(self, record: UrlRecord, reason: Reason) -> None:
        self.catalog.drop_content(record)
        record.fetched_at = record.crawl = None
        self.catalog.set_outcome(record, reason)

    def reject_result(self, record: UrlRecord, reason: Reason) -> None:
        """Record that the response was no page."""
        self.catalog.drop_content(record)
        self.catalog.set_outcome(record, reason)

    def may_be_new_notice(self, record: UrlRecord, old: PageState) -> bool:
        """Whether this crawl gave a URL without a page a text that may be an error's."""
        if record.id in self._stored_ids:
            is_short = record.id in self._short_page_ids or record.id in self.noindex_texts
            return is_short and not old.searchable
        if record.crawl != self.crawl_id or not record.document or record.error_code:
            return False
        metadata = self.catalog.get_metadata(record.document)  # stored before an interruption
        return metadata is not None and metadata.stored_at >= self._started_at

    def store_result(self, record: UrlRecord, result: FetchResult, options_hash: int) -> None:
        """The searchable page changes only when the publisher publishes the record."""
        was_fetched = record.fetched_at is not None
        record.crawl, record.status, record.fetched_at = self.crawl_id, result.status, time.time()
        self._stored_ids.add(record.id)
        if document := result.noindex_document:
            self._remember_noindex_text(record, document)
        reason = result.reason
        if reason and not _is_removal(result, reason) and self.keep_stale_document(record, reason):
            pass
        elif result.page:
            is_changed = self._store_page(record, result, result.page, was_fetched)
            self._set_page_outcome(record, result, result.page, is_changed)
            if is_changed and len(result.page.document.text) <= MAX_NOTICE_LENGTH:
                self._short_page_ids.add(record.id)
            # If it becomes a seed, its links are followed, and a 304 would not provide them.
            if result.page.noindex and not result.page.followed_link_count and result.page.links:
                result.etag = result.modified = None
            record.etag, record.modified = result.etag, result.modified
            record.options_hash = options_hash if result.is_replayable else None
        elif reason:
            self.reject_result(record, reason)
        elif result.location:
            self.catalog.drop_content(record)
            target = self.get_or_create_record(result.location)
            reason = Reason(
                Outcome.REDIRECTED, ReasonCode.REDIRECT, f"it redirects to {target.url}"
            )
            self.catalog.set_outcome(record, reason, target.id)
        else:
            assert result.status == STATUS_NOT_MODIFIED
            record.error_code = record.error = None
        self.catalog.save_record(record)

    def _remember_noindex_text(self, record: UrlRecord, document: Document) -> None:
        title, text = document.title, document.text
        if len(text) <= MAX_NOTICE_LENGTH and (
            self.is_searchable(record) or find_hint(title) is Hint.BOT_CHECK
        ):
            self.noindex_texts[record.id] = title, text

    def keep_stale_document(self, record: UrlRecord, error: Reason) -> bool:
        """Keep the URL's previous result through `error`. False if it has none to keep."""
        if record.outcome == Outcome.REDIRECTED and record.status in TRANSIENT_STATUS_CODES:
            return True
        if record.document is None or record.outcome == Outcome.FAILED:
            state = self.catalog.get_page_state(record.id)
            if not state.searchable:
                return False
            record.document = state.document
            self.catalog.set_outcome(record, INDEXED)
        record.error_code, record.error = error.code, error.message
        self.catalog.save_record(record)
        return True

    def store_item(self, record: UrlRecord, page: Page, item_fields: bytes | None) -> None:
        """Make an item searchable whose URL the frontier does not fetch."""
        size = len(page.document.text.encode(errors="replace"))
        self._store_page(record, FetchResult(size=size, item_fields=item_fields), page, True)
        record.etag = record.modified = record.options_hash = None
        self.catalog.set_outcome(record, _ITEM)
        self.catalog.set_page(record.id, PageState(record.document, True))
        self.release_parse_data(record)
        self.limit_memory()

    def copy_document(self, source: UrlRecord, target: UrlRecord) -> None:
        """Give `target` the document of the URL that a pipeline renamed to it."""
        assert source.document is not None
        content_hash = self.get_parse_data(source).signatures.content_hash
        if not self._restore_if_unchanged(target, content_hash, was_fetched=True):
            target.document = self.catalog.copy_document(source.document)
            self.release_parse_data(target)
        target.crawl, target.fetched_at, target.options_hash = self.crawl_id, time.time(), None
        message = f"it is the URL of the item for {source.url}"
        self.catalog.set_outcome(target, Reason(Outcome.INDEXED, ReasonCode.RENAME_TARGET, message))

    def _restore_if_unchanged(
        self, record: UrlRecord, content_hash: int, was_fetched: bool
    ) -> bool:
        """Keep the stored document if it has `content_hash`; otherwise drop it."""
        old = record.document or (was_fetched and self.catalog.get_page_state(record.id).document)
        if old and self.catalog.get_parse_data(old).signatures.content_hash == content_hash:
            record.document = old
            return True
        self.catalog.drop_content(record)
        return False

    def _store_page(
        self, record: UrlRecord, result: FetchResult, page: Page, was_fetched: bool
    ) -> bool:
        """True if the content has changed."""
        modified = page.declared_date or result.last_modified
        if self._restore_if_unchanged(record, page.signatures[0], was_fetched) and record.document:
            self.catalog.update_document_metadata(record.id, record.document, result.size, modified)
            self.catalog.update_text_hash(record.document, page.signatures[1])
            self.catalog.update_markup_data(record.document, page.anchor_data, page.main_content)
            return False
        parse_data = self._parse_data[record.id] = ParseData(
            Signatures(*page.signatures),
            self.get_or_create_record(page.canonical).id if page.canonical else None,
            self._records.get_or_create_ids(page.links),
            page.followed_link_count,
        )
        record.document = self.catalog.add_document(
            page.document,
            parse_data,
            page.anchor_texts,
            result.size,
            modified or result.date or time.time(),
            result.item_fields,
            page.anchor_data,
            page.main_content,
        )
        return True

    def _set_page_outcome(
        self, record: UrlRecord, result: FetchResult, page: Page, is_changed: bool
    ) -> None:
        target_id = None
        if result.reason:
            reason = result.reason
        elif result.noindex_document and result.noindex_document.content_type == FEED_TYPE:
            reason = _LLMS_TXT if is_llms_txt(record.url) else _FEED
        elif page.noindex:
            reason = (
                LOGIN_PAGE._replace(outcome=Outcome.NOINDEX) if page.is_login_page else _NOINDEX
            )
        elif result.item_url:
            target_id = self.get_or_create_record(result.item_url).id
            message = f"its item has the URL {result.item_url}"
            reason = Reason(Outcome.DUPLICATE, ReasonCode.RENAMED, message)
        elif not is_changed and record.reason_code in (ReasonCode.SAME_TEXT, ReasonCode.CANONICAL):
            record.error_code = record.error = None
            return
        else:
            reason = (
                LOGIN_PAGE if page.is_login_page else _APP_SHELL if page.is_app_shell else INDEXED
            )
        self.catalog.set_outcome(record, reason, target_id)


def _is_removal(result: FetchResult, reason: Reason) -> bool:
    """Whether a result shows that the page should leave the index."""
    return (
        reason.outcome == Outcome.GONE
        or reason.code == ReasonCode.AUTH_REQUIRED
        or reason.code
        in (ReasonCode.ROBOTS_DISALLOWED, ReasonCode.ITEM_DROPPED, ReasonCode.EXCLUDED)
    )
