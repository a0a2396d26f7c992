"""Feed exports that hold a crawl's searchable pages, unchanged ones too."""

from dataclasses import asdict
from typing import Any

from scrapy import Spider
from scrapy.extensions.feedexport import FeedExporter

from crawler.extensions.session import get_session
from crawler.items import PageItem, is_page_item
from index_store.catalog.writer import CatalogWriter


class CatalogFeedExporter(FeedExporter):
    """A page's item is scraped before its outcome is known, and not at all after a 304."""

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        if not is_page_item(item):
            await super().item_scraped(item, spider)

    async def close_spider(self, spider: Spider) -> None:
        session = get_session(self.crawler)
        if session and not session.error:
            for page_id, document_id, url in session.catalog.iter_searchable_pages():
                if session.frontier.is_published(page_id) or page_id in session.item_ids:
                    await super().item_scraped(
                        _load_item(session.catalog, url, document_id), spider
                    )
        await super().close_spider(spider)


def _load_item(catalog: CatalogWriter, url: str, document_id: int) -> PageItem | dict[str, Any]:
    text, metadata = catalog.get_text(document_id), catalog.get_metadata(document_id)
    assert text and metadata
    fields = {name: value.decode() for name, value in text._asdict().items()}
    item = PageItem(url, **fields, language=metadata.language, content_type=metadata.content_type)
    extra_fields = catalog.get_item_fields(document_id)
    return asdict(item) | extra_fields if extra_fields else item
