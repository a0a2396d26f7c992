"""The item that a page becomes, and converting any item into a document."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import msgspec
from itemadapter import ItemAdapter

from crawler.extract.page import Page
from crawler.extract.signatures import compute_signatures
from index_store import urls
from index_store.document import SECTION_MARK, Document

_DOCUMENT_FIELDS = Document.__struct_fields__


@dataclass(slots=True)
class PageItem:
    """A URL, then the fields of a Document. What a pipeline changes here is what gets indexed."""

    url: str
    title: str = ""
    text: str = ""
    boilerplate: str = ""
    sections: str = ""
    headings: str = ""
    emphasis: str = ""
    alt: str = ""
    description: str = ""
    keywords: str = ""
    language: str = ""
    content_type: str = "text/html"

    @classmethod
    def from_document(cls, url: str, document: Document) -> Self:
        return cls(url, *msgspec.structs.astuple(document))


class IndexableItem(NamedTuple):
    url: str
    document: Document
    extra_fields: bytes | None
    """The fields that a Document lacks, as JSON, for feeds."""

    def to_page(self) -> Page:
        page = Page(self.document)
        page.signatures = compute_signatures(page, self.extra_fields)
        return page


def convert_to_text(value: Any) -> str:
    """A selector gives None for no match, and an ItemLoader gives lists."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return " ".join(map(convert_to_text, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def is_page_item(item: Any) -> bool:
    if isinstance(item, PageItem):
        return True
    if not ItemAdapter.is_item(item):
        return False
    fields = ItemAdapter(item)
    return "url" in fields and ("text" in fields or "title" in fields)


def convert_item(item: Any, known_url: str | None = None) -> IndexableItem | None:
    """None unless `item` is a page with a web address. `known_url` needs no normalization."""
    if not is_page_item(item):
        return None
    if type(item) is PageItem:
        fields = {name: getattr(item, name) for name in PageItem.__slots__}
    else:
        fields = dict(ItemAdapter(item))
    url: str | None = convert_to_text(fields.pop("url"))
    if url and url != known_url:
        url = urls.normalize_url(
            url, url if url.startswith("file:") else "about:blank", routes=True
        )
    if not url:
        return None
    document = Document(*[convert_to_text(fields.pop(name, None)) for name in _DOCUMENT_FIELDS])
    document.title = document.title.encode(errors="replace").decode() or url
    document.content_type = document.content_type or "text/html"
    section_count = document.sections.count("\n") + bool(document.sections)
    if document.text.count(SECTION_MARK) != section_count:  # an edit has misaligned them
        document.text, document.sections = document.text.replace(SECTION_MARK, " "), ""
    return IndexableItem(
        url, document, msgspec.json.encode(fields, enc_hook=str) if fields else None
    )
