"""Reading a page from an OpenSearch search hit."""

from functools import cached_property

import msgspec

from index_store.document import StoredText
from index_store.models import PageSummary
from index_store.opensearch import dsl
from index_store.opensearch.documents import StoredFields
from index_store.opensearch.dsl import Json
from index_store.segments.templates import apply_template


def match_urls(urls: list[str]) -> Json:
    """Match the pages that have one of `urls`, or to which one of them resolves."""
    return dsl.match_any([dsl.match_terms(field, urls) for field in ("url", "aliases")])


class RemotePage:
    def __init__(self, hit: Json) -> None:
        self.document_id: str = hit["_id"]
        self.source: Json = hit["_source"]
        self.id: int = self.source["id"]
        self.url: str = self.source["url"]
        self.group: int = self.source["group"]
        self.stemmer: str = self.source["stemmer"]
        self.main_content: str | None = hit.get("fields", {}).get("main_content", [None])[0]
        """Set only if the request names it in `stored_fields`."""
        self.fields = msgspec.convert(self.source["page"], StoredFields)

    @cached_property
    def stored_text(self) -> StoredText:
        return StoredText._make(field.encode() for field in self.fields.text)

    @cached_property
    def indexed_text(self) -> StoredText:
        return apply_template(self.stored_text, self.fields.template)

    def to_summary(self) -> PageSummary:
        return PageSummary(self.id, self.url, self.fields.metadata.title, self.fields.depth)
