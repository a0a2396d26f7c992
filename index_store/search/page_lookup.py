"""Finding a page by the URL or id that a user gave."""

from collections.abc import Sequence
from typing import NamedTuple

from index_store import urls
from index_store.catalog.records import DocumentMetadata, UrlRecord
from index_store.document import StoredText
from index_store.errors import NotFoundError
from index_store.search.reader_manager import IndexReader


class LoadedPage(NamedTuple):
    member: IndexReader
    """The index that has the page. The ids here are its own."""
    record: UrlRecord
    document_id: int
    metadata: DocumentMetadata
    text: StoredText


def find_record(reader: IndexReader, page: str | int) -> UrlRecord | None:
    if isinstance(page, int):
        return reader.catalog.get_record_by_id(page) if 0 < page < 2**63 else None
    return next(filter(None, map(reader.catalog.get_record, list_url_candidates(page))), None)


def list_url_candidates(text: str) -> list[str]:
    """Return the URLs that a user may mean by `text`, the most likely first."""
    url = urls.parse_user_url(text)
    candidates = [url, url.partition("#")[0]]
    if "://" not in text:
        candidates += [scheme + url.partition(":")[2] for scheme in ("http:", "https:")]
    return candidates


def load_page(reader: IndexReader, page: str | int) -> LoadedPage:
    """Raises NotFoundError unless `page` is searchable, or an alias of a page that is."""
    candidates: Sequence[tuple[IndexReader, str | int]] = (
        [reader.locate(page)] if isinstance(page, int) else [(m, page) for m in reader.members]
    )
    for member, key in candidates:
        catalog = member.catalog
        with catalog.snapshot():
            if record := find_record(member, key):
                record = catalog.resolve_alias(record)
                document_id, searchable = catalog.get_page_state(record.id)
                if searchable and document_id:
                    metadata = catalog.get_metadata(document_id)
                    if metadata and (text := catalog.get_text(document_id)):
                        return LoadedPage(member, record, document_id, metadata, text)
    if isinstance(page, int):
        raise NotFoundError(f"No page has the id {page}. List them with: sitesift pages")
    url = urls.parse_user_url(page)
    raise NotFoundError(f"{url} is not a page of the index. For the cause: sitesift why {url}")
