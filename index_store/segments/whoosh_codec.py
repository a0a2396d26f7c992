"""A read-only Whoosh codec over the segments, so that stock Whoosh can open the index.

Whoosh's table of contents pickles `SiftAnalyzer` and `SiftSegment` by name. They must stay in this
module under these names, and keep their attributes.
"""

import copy
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from whoosh import analysis, fields
from whoosh.codec import base
from whoosh.filedb.filestore import RamStorage
from whoosh.index import TOC
from whoosh.matching import ListMatcher
from whoosh.reading import TermInfo, TermNotFound

from index_store.analysis.folding import fold_accents
from index_store.analysis.stemming import get_analyzer
from index_store.analysis.tokenizer import tokenize_with_offsets
from index_store.segments.arrays import Array
from index_store.segments.fields import BODY_FIELDS, FIELD_COUNT, TITLE_FIELDS
from index_store.segments.segment import SegmentReader
from index_store.store.atomic import write_atomically
from index_store.store.manifest import SegmentInfo

_INDEX_NAME = "MAIN"
_TOC_FILE_NAME = re.compile(rf"_{_INDEX_NAME}_([0-9]+)\.toc")
_FIELD_MASKS = {"body": BODY_FIELDS, "title": TITLE_FIELDS}


class SiftAnalyzer(analysis.Tokenizer):
    def __init__(self, stemmer: str) -> None:
        self.stemmer = stemmer

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SiftAnalyzer) and other.stemmer == self.stemmer

    def __call__(
        self, value: str, positions: bool = False, mode: str = "", **options: Any
    ) -> Iterator[Any]:
        token = analysis.Token(positions, options.get("chars", False), mode=mode)
        first_position, first_character = options.get("start_pos", 0), options.get("start_char", 0)
        if not options.get("tokenize", True):  # a prefix or a wildcard
            tokens = [(fold_accents(value.casefold()), 0, 0, len(value))]
        else:
            tokens = [
                (get_analyzer(self.stemmer).get_term(form).decode(), position, start, end)
                for form, position, is_primary, start, end, _ in tokenize_with_offsets(value)
                if is_primary or mode == "index"
            ]
        for text, position, start, end in tokens:
            token.text, token.original, token.pos = (
                text,
                value[start:end],
                first_position + position,
            )
            token.startchar, token.endchar = first_character + start, first_character + end
            yield token


def build_schema(stemmer: str) -> Any:
    return fields.Schema(
        url=fields.STORED(),
        title=fields.TEXT(SiftAnalyzer(stemmer), stored=True),
        body=fields.TEXT(SiftAnalyzer(stemmer)),
    )


def write_table_of_contents(
    directory: Path, segments: Sequence[SegmentReader], default_stemmer: str
) -> tuple[str, int]:
    """Write the next generation's table of contents, and return its name and CRC-32."""
    pages: Counter[str] = Counter()
    for segment in segments:
        pages[segment.info.stemmer] += segment.num_docs
    # A Whoosh field has one analyzer, so use the stemmer of the most pages.
    schema = build_schema(max(pages, key=pages.__getitem__, default=default_stemmer))
    generation = _find_latest_generation(directory) + 1
    storage = RamStorage()
    TOC(schema, [SiftSegment(segment) for segment in segments], generation).write(
        storage, _INDEX_NAME
    )
    [(name, content)] = storage.files.items()
    write_atomically(directory / name, [content])
    return name, zlib.crc32(content)


def _find_latest_generation(directory: Path) -> int:
    """Return the highest generation among the file names, or -1.

    Whoosh's `FileIndex.latest_generation` would first unpickle the table of contents.
    """
    matches = (_TOC_FILE_NAME.fullmatch(path.name) for path in directory.iterdir())
    return max((int(match[1]) for match in matches if match), default=-1)


class SiftSegment(base.Segment):
    def __init__(self, segment: SegmentReader) -> None:
        super().__init__(_INDEX_NAME)
        info = segment.info
        self.segid = f"{segment.path.stem}{zlib.crc32(info.deleted):08x}"
        self.info = (info.file, info.stemmer, info.deleted)
        self.size, self.live_count = segment.max_doc, segment.num_docs

    def codec(self) -> _Codec:
        return _Codec()

    def doc_count_all(self) -> int:
        return self.size

    def deleted_count(self) -> int:
        return self.size - self.live_count


class _Codec(base.Codec):
    def terms_reader(self, storage: Any, segment: SiftSegment) -> _Terms:
        return _Terms(self.per_document_reader(storage, segment))

    def per_document_reader(self, storage: Any, segment: SiftSegment) -> _Documents:
        return _Documents(SegmentReader(Path(storage.folder), SegmentInfo(*segment.info)))


class _Documents(base.PerDocumentReader):
    def __init__(self, segment: SegmentReader) -> None:
        self.segment = segment

    @cached_property
    def lengths(self) -> dict[str, Array]:
        table = self.segment.field_lengths.reshape(-1, FIELD_COUNT)
        return {name: table[:, field_mask].sum(axis=1) for name, field_mask in _FIELD_MASKS.items()}

    def doc_count(self) -> int:
        return self.segment.num_docs

    def doc_count_all(self) -> int:
        return self.segment.max_doc

    def has_deletions(self) -> bool:
        return self.segment.num_docs < self.segment.max_doc

    def is_deleted(self, docnum: int) -> bool:
        # Whoosh's NOT matcher also passes docnum == max_doc.
        return docnum < self.segment.max_doc and not self.segment.live_docs[docnum]

    def deleted_docs(self) -> list[int]:
        return list((~self.segment.live_docs).nonzero()[0].tolist())

    def doc_field_length(self, docnum: int, fieldname: str, default: int = 0) -> int:
        return int(self.lengths[fieldname][docnum]) if fieldname in self.lengths else default

    def field_length(self, fieldname: str) -> int:
        return int(np.sum(self.lengths.get(fieldname, 0)))

    def min_field_length(self, fieldname: str) -> int:
        return int(np.min(self.lengths.get(fieldname, 0)))

    def max_field_length(self, fieldname: str) -> int:
        return int(np.max(self.lengths.get(fieldname, 0)))

    def stored_fields(self, docnum: int) -> dict[str, str]:
        return dict(zip(("url", "title"), self.segment.get_url_and_title(docnum), strict=True))


class _Terms(base.TermsReader):
    def __init__(self, documents: _Documents) -> None:
        self._documents = documents
        self._segment = documents.segment

    def _get_postings(self, fieldname: str, term_ord: int) -> tuple[Array, Array]:
        """Return the docnums and frequencies of a term in one field."""
        segment = self._segment
        is_known = term_ord >= 0 and fieldname in _FIELD_MASKS
        rows = segment.get_posting_rows(term_ord) if is_known else slice(0)
        counts = (segment.title_freqs if fieldname == "title" else segment.body_freqs)[rows]
        return segment.posting_docnums[rows][counts > 0], counts[counts > 0]

    def __contains__(self, term: tuple[str, bytes]) -> bool:
        return len(self._get_postings(term[0], self._segment.terms.find(term[1]))[0]) > 0

    def term_info(self, fieldname: str, text: bytes) -> Any:
        docnums, counts = self._get_postings(fieldname, self._segment.terms.find(text))
        if not len(docnums):
            raise KeyError((fieldname, text))
        lengths = self._documents.lengths[fieldname][docnums]
        statistics = (counts.sum(), len(docnums), lengths.min(), lengths.max(), counts.max())
        return TermInfo(*map(int, (*statistics, docnums[0], docnums[-1])))

    def matcher(self, fieldname: str, text: bytes, format_: Any, scorer: Any = None) -> Any:
        if (fieldname, text) not in self:
            raise TermNotFound(f"{fieldname}:{text!r}")
        term_ord = self._segment.terms.find(text)
        docnums, counts = self._get_postings(fieldname, term_ord)
        ids, weights = docnums.tolist(), counts.astype(float).tolist()
        values = _Positions(self._segment, term_ord, ids, fieldname, format_)
        info = self.term_info(fieldname, text)
        return _Matcher(
            ids, weights, values, format_, scorer, term=(fieldname, text), terminfo=info
        )

    def indexed_field_names(self) -> list[str]:
        return list(_FIELD_MASKS)

    def terms_from(self, fieldname: str, prefix: bytes) -> Iterator[tuple[str, bytes]]:
        terms = self._segment.terms
        for name in _FIELD_MASKS:
            first = terms.seek_ceil(prefix) if name == fieldname else 0
            for term_ord in range(first, len(terms)) if name >= fieldname else ():
                if len(self._get_postings(name, term_ord)[0]):
                    yield name, terms[term_ord]

    def terms(self) -> Iterator[tuple[str, bytes]]:
        return self.terms_from("", b"")

    def items_from(self, fieldname: str, prefix: bytes) -> Iterator[tuple[tuple[str, bytes], Any]]:
        return ((term, self.term_info(*term)) for term in self.terms_from(fieldname, prefix))

    def items(self) -> Iterator[tuple[tuple[str, bytes], Any]]:
        return self.items_from("", b"")

    def cursor(self, fieldname: str, fieldobj: Any) -> _Cursor:
        return _Cursor(self, fieldname)


class _Positions:
    """A term's encoded positions in each page, computed lazily for phrase queries."""

    def __init__(
        self, segment: SegmentReader, term_ord: int, docnums: list[int], field: str, format_: Any
    ) -> None:
        self._segment, self._positions = segment, segment.get_positions(term_ord)
        self._docnums, self._field, self._format = docnums, field, format_

    def __getitem__(self, row: int) -> Any:
        positions = self._segment.get_field_positions(
            self._positions, self._docnums[row], self._field
        )
        return self._format.encode(positions)


class _Matcher(ListMatcher):
    def copy(self) -> _Matcher:
        return copy.copy(self)

    def supports_block_quality(self) -> bool:
        # Whoosh's block-quality optimization drops hits, often the best ones.
        return False

    def replace(self, minquality: float = 0) -> Any:
        return super().replace(0)


class _Cursor(base.FieldCursor):
    def __init__(self, terms: _Terms, field: str) -> None:
        self._terms, self._field = terms, field
        self.first()

    def first(self) -> str | None:
        return self.find("")

    def find(self, string: str) -> str | None:
        self._remaining_terms = self._terms.terms_from(
            self._field, string.encode(errors="surrogatepass")
        )
        return self.next()

    def next(self) -> str | None:
        field, text = next(self._remaining_terms, ("", b""))
        self._text = text.decode() if field == self._field else None
        return self._text

    def text(self) -> str | None:
        return self._text

    def is_valid(self) -> bool:
        return self._text is not None
