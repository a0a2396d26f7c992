"""Literal matching against stored text, as postings keep neither punctuation nor case."""

import re

import numpy as np

from index_store.search.phrases import find_phrase_positions
from index_store.search.reader_manager import IndexReader
from index_store.search.terms import get_primary_forms
from index_store.segments.fields import FIELD_COUNT, PHRASE_FIELDS

# Limits on the stored text that one query may read.
MAX_PAGES = 400
MAX_BYTES = 8 * 2**20

_OPERATOR_PATTERN = re.compile(
    r"(?<!\w)[-+]|[*=<>!&|%$@~^\\]|::|\b(?:AND|OR|NOT)\b"
    r"|\b(?!(?:title|site|path|lang|type|after|before):)\w++:\w"
)


def has_operator_characters(query_text: str) -> bool:
    return _OPERATOR_PATTERN.search(query_text) is not None and '"' not in query_text


def find_literal(query_text: str, text: bytes) -> int | None:
    """Return the byte offset of `query_text` in `text`, matching any whitespace, or None."""
    chunks = [chunk.encode(errors="replace") for chunk in query_text.split()]
    if not all(chunk in text for chunk in chunks):
        return None
    pattern = rb"\s+".join(map(re.escape, chunks)) + rb"(?!\w)"
    starts = (match.start() for match in re.finditer(pattern, text))
    return next((start for start in starts if not text[start - 1 : start].isalnum()), None)


class LiteralMatcher:
    """Finds and caches literal matches for one query, within MAX_PAGES and MAX_BYTES."""

    def __init__(self, reader: IndexReader) -> None:
        self._reader = reader
        self._cache: dict[str, list[tuple[int, int]]] = {}
        self._remaining_pages, self._remaining_bytes = MAX_PAGES, MAX_BYTES

    def has_literal_match(self, query_text: str) -> bool:
        return bool(self.find_pages(query_text))

    def find_pages(self, query_text: str) -> list[tuple[int, int]]:
        """Return (segment_ord, docnum) for each page that contains `query_text`."""
        query_text = " ".join(query_text.split())
        if query_text not in self._cache:
            self._cache[query_text] = self._scan_candidates(query_text)
        return self._cache[query_text]

    def _scan_candidates(self, query_text: str) -> list[tuple[int, int]]:
        matches = []
        for _, segment_ord, docnum in self._find_candidates(get_primary_forms(query_text)):
            if min(self._remaining_pages, self._remaining_bytes) <= 0:
                break
            segment = self._reader.segments[segment_ord]
            member, document_id = self._reader.locate(int(segment.document_ids[docnum]))
            stored = member.get_text(document_id, segment.get_url_and_title(docnum)[0])
            text = b"\n".join((stored.title, stored.text, stored.boilerplate)) if stored else b""
            self._remaining_pages -= 1
            self._remaining_bytes -= len(text)
            if find_literal(query_text, text) is not None:
                matches.append((segment_ord, docnum))
        return matches

    def _find_candidates(self, forms: list[str]) -> list[tuple[int, int, int]]:
        """Return sorted (-frequency, segment_ord, docnum) for pages with the phrase `forms`."""
        candidates = []
        for segment_ord, segment in enumerate(
            self._reader.segments if self._remaining_pages > 0 else ()
        ):
            field_rows = segment.get_field_rows(find_phrase_positions(segment, forms))
            counts = np.bincount(
                field_rows[PHRASE_FIELDS[field_rows % FIELD_COUNT]] // FIELD_COUNT,
                None,
                segment.max_doc,
            )
            docnums = (counts * segment.live_docs).nonzero()[0]
            docnums = docnums[np.argsort(-counts[docnums], kind="stable")[:MAX_PAGES]]
            candidates += [
                (-int(counts[docnum]), segment_ord, docnum) for docnum in docnums.tolist()
            ]
        return sorted(candidates)
