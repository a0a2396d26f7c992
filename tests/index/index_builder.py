"""Building an index without a crawl."""

from array import array
from contextlib import closing, contextmanager

from index_store import open_index
from index_store.catalog.outcomes import INDEXED, Outcome, Reason
from index_store.catalog.records import PageState, ParseData, Signatures, UrlRecord
from index_store.catalog.writer import CatalogWriter
from index_store.document import Document
from index_store.segments.index_writer import IndexWriter

ORIGIN = "http://site.test/"
MODIFIED = 1_700_000_000


def make_url(name):
    return name if "://" in name else ORIGIN + name


def get_names(hits):
    return [hit.url.removeprefix(ORIGIN) for hit in hits]


def search_names(index, query, **options):
    """Return the sorted names of the pages that match `query` without spelling correction."""
    results = index.search(query, limit=10_000, **options)
    assert results.total == len(results)
    return [] if results.corrected else sorted(get_names(results))


def get_highlights(hit):
    return [hit.snippet[start:end] for start, end in hit.marks]


def _get_or_create_record(catalog, name):
    record = catalog.get_record(make_url(name))
    if record is None:
        record = UrlRecord(catalog.allocate_url_id(), make_url(name), depth=0)
        record.crawl_order = record.id
        catalog.save_record(record)
        catalog.commit()
    return record


def store_pages(index_directory, pages):
    """Commit `pages` to the catalog only. Each is its text, a dict of fields, or None to delete.

    The field `links` maps a target's name to the anchor text, and `modified` is a timestamp.
    """
    with closing(CatalogWriter(index_directory, "a test")) as catalog:
        records = [_get_or_create_record(catalog, name) for name in pages]
        for record, page in zip(records, pages.values(), strict=True):
            catalog.drop_content(record)
            if page is None:
                catalog.set_page(record.id, PageState(None, False))
                catalog.set_outcome(record, Reason(Outcome.GONE, message="HTTP 404"))
                continue
            fields = {"text": page} if isinstance(page, str) else dict(page)
            links = fields.pop("links", {})
            modified = fields.pop("modified", MODIFIED)
            targets = array("I", [_get_or_create_record(catalog, name).id for name in links])
            outline = ParseData(Signatures(0, 0), None, targets, len(links))
            document = Document(**fields)
            record.document = catalog.add_document(
                document, outline, "\n".join(links.values()), len(document.text), modified
            )
            catalog.set_page(record.id, PageState(record.document, True))
            catalog.set_outcome(record, INDEXED)
        catalog.commit()


@contextmanager
def open_index_writer(index_directory):
    with (
        closing(CatalogWriter(index_directory, "a test")) as catalog,
        closing(IndexWriter(index_directory)) as indexer,
    ):
        yield indexer
        catalog.purge()


def add_pages(index_directory, pages):
    """Index `pages` incrementally, as during a crawl: a new segment, plus deletions."""
    store_pages(index_directory, pages)
    with open_index_writer(index_directory) as indexer:
        indexer.index_pending_changes()


def write_index(index_directory, pages):
    """Index `pages` and finalize the index, as a complete crawl does."""
    store_pages(index_directory, pages)
    with open_index_writer(index_directory) as indexer:
        indexer.finalize_index()
    return open_index(index_directory)


def list_segment_files(index_directory):
    return sorted(index_directory.rglob("*.seg"))
