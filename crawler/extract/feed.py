"""A seed that is an RSS feed, an Atom feed or a sitemap. Only its links are used."""

from crawler.extract.formats import make_unsupported_error
from crawler.extract.page import Page, RawContent
from crawler.extract.sitemap import read_sitemap
from index_store.document import Document


def extract(source: RawContent) -> Page:
    links = list(dict.fromkeys(read_sitemap(source.body, source.url)[0]))
    if not links:
        raise make_unsupported_error(source.content_type)
    return Page(Document(), links, "\n" * (len(links) - 1), len(links), noindex=True)
