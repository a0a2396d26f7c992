"""The pages that `--pin` puts first."""

from itertools import product

from index_store.search.query import ParsedQuery
from index_store.search.reader_manager import IndexReader
from index_store.search.terms import get_primary_forms
from index_store.store.index_config import IndexSettings


def normalize_words(text: str) -> str:
    """Return `text` as the settings store it: its words, folded, with a space between them."""
    return " ".join(get_primary_forms(text))


def list_pinned_urls(settings: IndexSettings, query: ParsedQuery) -> tuple[str, ...]:
    if not settings.pins:
        return ()
    return settings.pins.get(normalize_words(" ".join(text.text for text in query.texts)), ())


def find_pinned_pages(reader: IndexReader, query: ParsedQuery) -> list[tuple[int, int]]:
    """Return (segment_ord, docnum) for each searchable page that is pinned for `query`."""
    pages = []
    urls = list_pinned_urls(reader.settings, query)
    for url, member in product(urls, reader.members):
        if record := member.catalog.get_record(url):
            pages += reader.find_page(
                reader.combine_id(member, member.catalog.resolve_alias(record).id)
            )
    return list(dict.fromkeys(pages))
