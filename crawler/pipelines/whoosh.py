"""The pipeline that owns the index writer, from `open_spider` to `close_spider`."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.defer import deferred_from_coro

from crawler.config.session_settings import get_index_directory
from crawler.extensions.session import COMMIT_SECONDS, CrawlSession, get_session
from crawler.frontier.crawldb import CrawlDb
from crawler.items import IndexableItem, convert_item, is_page_item
from crawler.pipelines.index_process import IndexWriterProcess
from index_store import urls
from index_store.admin.semantic_options import update_default_model
from index_store.catalog.writer import CatalogWriter
from index_store.errors import SitesiftError
from index_store.store.io_errors import translate_write_errors

logger = logging.getLogger(__name__)


class WhooshPipeline:
    """Indexes each item that has `url` and `title` or `text`. Other items pass unchanged."""

    def __init__(self, crawler: Crawler) -> None:
        session = get_session(crawler)
        self._sink = _SessionSink(session) if session else _ItemSink(crawler)
        self._timer = create_looping_call(self._sink.run_periodic_step)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        self._sink.open()
        self._timer.start(COMMIT_SECONDS, now=False)

    def process_item(self, item: Any) -> Any:
        self._sink.write_item(item)
        return item

    def close_spider(self) -> None:
        if self._timer.running:
            self._timer.stop()
        self._sink.close()


class _SessionSink:
    """For SiteSpider. The frontier stores each scraped item with its links, in crawl order."""

    def __init__(self, session: CrawlSession) -> None:
        self._session = session

    def open(self) -> None:
        self._writer = IndexWriterProcess(self._session.catalog)

    def write_item(self, item: Any) -> None:
        pass

    def run_periodic_step(self) -> None:
        self._session.run_write_step(self._writer.poll)
        if pool := self._session.extractor_pool:
            self._session.run_write_step(pool.check_health)

    def close(self) -> None:
        try:
            self._session.finish_crawl(self._finish_index)
        finally:
            self._writer.close()

    def _finish_index(self, is_complete: bool) -> bool:
        if not self._finish_writer(is_complete):
            return False
        if is_complete and self._update_model():
            self._writer.close()
            self.open()  # a new writer rebuilds the segments with the new model
            return self._finish_writer(is_complete)
        return True

    def _update_model(self) -> bool:
        try:
            return update_default_model(self._session.catalog)
        except SitesiftError as error:
            message = f"Keeping the model, although another suits the pages' language. {error}"
            self._session.log_message(message, "warning")
            return False

    def _finish_writer(self, is_complete: bool) -> bool:
        return self._writer.finish(
            optimize=is_complete, should_abort=lambda: is_complete and self._session.is_interrupted
        )


class _ItemSink:
    """For any other spider. The first page opens the index, so `scrapy shell` creates none."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._directory = get_index_directory({}, crawler.settings)
        self._resources = ExitStack()
        self._crawldb: CrawlDb | None = None
        self._has_failed = False

    def open(self) -> None:
        pass

    def write_item(self, item: Any) -> None:
        if not is_page_item(item):
            self._crawler.stats.inc_value("sitesift/items/not_pages")
        elif indexable := convert_item(item):
            self._run_write_step(lambda: self._store_item(indexable))
        else:
            raise DropItem("Its url is not an absolute http(s) URL", log_level="WARNING")

    def run_periodic_step(self) -> None:
        if self._crawldb:
            self._run_write_step(self._crawldb.catalog.commit)
            self._run_write_step(self._writer.poll)

    def close(self) -> None:
        with self._resources:
            if self._crawldb:
                self._run_write_step(self._finish_index)
            elif self._crawler.stats.get_value("sitesift/items/not_pages"):
                logger.warning("Nothing was indexed: no item had a url, and a title or a text.")

    def _store_item(self, item: IndexableItem) -> None:
        if self._crawldb is None:
            catalog = CatalogWriter(self._directory, "scrapy crawl")
            self._resources.enter_context(closing(catalog))
            self._writer = self._resources.enter_context(closing(IndexWriterProcess(catalog)))
            self._is_removed = urls.compile_globs(catalog.list_removals())
            self._crawldb = self._resources.enter_context(closing(CrawlDb(catalog, None)))
        if not self._is_removed(item.url):
            record = self._crawldb.get_or_create_record(item.url)
            self._crawldb.store_item(record, item.to_page(), item.extra_fields)
            self._crawler.stats.inc_value("sitesift/items/indexed")

    def _finish_index(self) -> None:
        assert self._crawldb
        catalog = self._crawldb.catalog
        catalog.commit()
        self._writer.finish(optimize=True, should_abort=lambda: False)
        catalog.purge()
        logger.info("Pages in %s: %d", self._directory, catalog.count_searchable())

    def _run_write_step(self, step: Callable[[], object]) -> None:
        if self._has_failed:
            return
        try:
            with translate_write_errors(self._directory):
                step()
        except SitesiftError as error:
            self._has_failed = True
            logger.error("%s", error)
            self._crawler.signals.connect(self._mark_crawl_failed, signals.engine_stopped)
            closing_spider = self._crawler.engine.close_spider_async(reason="index_error")
            deferred_from_coro(closing_spider)

    def _mark_crawl_failed(self) -> None:
        self._crawler.stats.set_value("finish_reason_error", True)
