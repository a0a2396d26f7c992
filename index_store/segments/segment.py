"""Reading one segment."""

import mmap
import zlib
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from index_store.analysis.stemming import SUBWORD_TAG, TAG_BITS, get_analyzer
from index_store.segments.arrays import Array
from index_store.segments.bytes_array import BytesArray
from index_store.segments.fields import BLOCK_BITS, BLOCK_SHIFT, FIELD_COUNT, KEYWORD_PREFIX, Field
from index_store.segments.page_vectors import PageVectors
from index_store.segments.patched_array import PatchedArray, pack_column
from index_store.segments.segment_file import Column, compute_file_name, map_segment_file
from index_store.store.io_errors import make_damaged_file_error
from index_store.store.manifest import SegmentInfo

MAX_PAGES = 65_535
LARGE_INDEX_PAGES = 50_000
"""Above this page count, a small update must not trigger a pass over the whole index."""
_MAX_CACHED_FORMS = 5000


def pack_freqs(columns: dict[str, Column]) -> dict[str, Column]:
    """Return `columns` with the frequencies in their stored form. Most title frequencies are 0."""
    packed = dict(columns)
    packed |= pack_column("body_counts", packed.pop("body_counts"), is_sparse=False)
    packed |= pack_column("title_counts", packed.pop("title_counts"), is_sparse=True)
    return packed


class SegmentReader:
    """Reads one segment, whose pages share a stemmer and have docnums from 0 to max_doc - 1."""

    def __init__(self, directory: Path, info: SegmentInfo) -> None:
        self.info = info
        self.path = directory / info.file
        self.content, arrays = map_segment_file(self.path)
        try:
            self._load_arrays(arrays)
        except (KeyError, ValueError, zlib.error) as error:
            raise make_damaged_file_error(self.path, repr(error)) from None

    def _load_arrays(self, arrays: dict[str, Array]) -> None:
        """Bind the arrays to attributes. The array names are part of the file format."""
        self.analyzer = get_analyzer(self.info.stemmer)
        self.terms = BytesArray.from_arrays(arrays, "terms")
        self._term_ords: dict[str, int] = {}
        self.forms = BytesArray.from_arrays(arrays, "forms")
        self.form_keys = arrays["form_keys"]
        self.position_starts = arrays["entry_starts"].data
        self.positions = arrays["entries"]
        # Postings: one row per term and page.
        self.posting_starts = arrays["posting_starts"].data
        self.posting_docnums = arrays["pages"]
        self.impacts = arrays["impacts"]
        self.form_tags = arrays["form_tags"]
        self.body_freqs = PatchedArray(arrays, "body_counts", len(self.posting_docnums))
        self.title_freqs = PatchedArray(arrays, "title_counts", len(self.posting_docnums))
        # One row per field of each page, and one per block.
        self.field_lengths = arrays["zone_lengths"]
        self.field_weights = arrays["zone_weights"]
        self.field_blocks = arrays["zone_blocks"]
        self.block_fields = arrays["block_zones"]
        self.block_offsets = arrays["block_offsets"]
        # One row per page.
        self.page_ids = arrays["page_ids"]
        self.document_ids = arrays["documents"]
        self.stored_fields = BytesArray.from_arrays(arrays, "labels")
        self.max_doc = len(self.page_ids)
        # Format 1 lacks the following arrays, so each of its pages is a group of one.
        zeros = np.zeros(self.max_doc, np.uint32)
        self.variant_keys = arrays.get("variant_keys", zeros)
        self.group_labels = arrays.get("group_labels", self.document_ids)
        self.preferences = arrays.get("preferences", zeros)
        self.dates = arrays.get("dates")
        """Each page's last-modified time, in seconds."""
        self.lead_hashes = (
            arrays["lead_hashes"].reshape(self.max_doc, -1)
            if "lead_hashes" in arrays
            else zeros[:, None]
        )
        self.quotes = arrays.get("quotes", zeros[:0]).reshape(-1, 2)
        """Rows of the page id of a listing in this segment, and of a page that it quotes."""
        self.subword_bit = 1 << SUBWORD_TAG if "analysis_version" in arrays else 0
        """The bit of `form_tags` for a camelCase part. Analysis version 1 had none."""
        self.vectors = PageVectors.from_arrays(arrays) if "vectors" in arrays else None
        self.live_docs = np.ones(self.max_doc, bool)
        self.static_boosts = arrays["priors"]
        self._apply_deletions()

    def _apply_deletions(self) -> None:
        if self.info.deleted:
            bits = np.frombuffer(zlib.decompress(self.info.deleted), np.uint8)
            if len(bits) != (self.max_doc + 7) // 8:
                raise ValueError(
                    f"the deletion bitmap has {len(bits)} bytes for {self.max_doc} pages"
                )
            self.live_docs = np.unpackbits(bits, count=self.max_doc) == 0
            self.static_boosts = self.static_boosts * self.live_docs
        self.num_docs = int(np.count_nonzero(self.live_docs))

    @cached_property
    def is_intact(self) -> bool:
        """Whether the checksum matches the file name. This reads the whole file."""
        name = compute_file_name([self.content])
        self.release_memory()
        return name == self.path.name

    def release_memory(self) -> None:
        """Drop the mapped pages from this process's RSS. They stay in the page cache."""
        cast(mmap.mmap, self.content.obj).madvise(mmap.MADV_DONTNEED)

    def require_intact(self) -> None:
        if not self.is_intact:
            raise make_damaged_file_error(self.path, "its checksum is wrong")

    def make_info_with_deletions(self, docnums: Array) -> SegmentInfo:
        deleted = ~self.live_docs
        deleted[docnums] = True
        bitmap = zlib.compress(np.packbits(deleted).tobytes())
        return SegmentInfo(self.info.file, self.info.stemmer, bitmap)

    def get_url_and_title(self, docnum: int) -> tuple[str, str]:
        """Return the URL and title of `docnum`."""
        url, _, title = self.stored_fields[docnum].decode().partition(" ")
        return url, title.partition("\0")[0]

    def get_top_words(self, docnum: int) -> list[tuple[str, int]] | None:
        """Return a surface form and the count of each top stem. Format 1 does not store them."""
        _, separator, line = self.stored_fields[docnum].decode().partition("\0")
        values = line.split(" ") if line else []
        return list(zip(values[::2], map(int, values[1::2]), strict=True)) if separator else None

    def find_term_ord(self, form: str) -> int:
        """Return the ordinal of the term for the surface form `form`, or -1."""
        if (term_ord := self._term_ords.get(form)) is None:
            if len(self._term_ords) >= _MAX_CACHED_FORMS:
                self._term_ords.clear()
            term_ord = self._term_ords[form] = self._search_terms(form)
        return term_ord

    def _search_terms(self, form: str) -> int:
        term_ord = self.terms.find(self.analyzer.get_term(form))
        if term_ord >= 0 or form.isascii():
            return term_ord
        # An older analysis version may have given `form` another term.
        if (form_ord := self.forms.find(form.encode())) >= 0:
            return int(self.form_keys[form_ord]) >> TAG_BITS
        if unaccented := self.analyzer.get_unaccented_form(form):
            return self.terms.find(self.analyzer.get_term(unaccented))
        return term_ord

    @cached_property
    def first_text_term_ord(self) -> int:
        """The ordinal of the first term that is not a keyword term."""
        return self.terms.find_prefix_range(KEYWORD_PREFIX)[1]

    def get_posting_rows(self, term_ord: int, end: int | None = None) -> slice:
        """Return the posting rows of `term_ord`, or of the range from it to `end`."""
        return slice(
            self.posting_starts[term_ord], self.posting_starts[term_ord + 1 if end is None else end]
        )

    def get_doc_freq(self, term_ord: int) -> int:
        if self.info.deleted:
            return int(
                np.count_nonzero(
                    self.live_docs[self.posting_docnums[self.get_posting_rows(term_ord)]]
                )
            )
        return self.posting_starts[term_ord + 1] - self.posting_starts[term_ord]

    def has_subwords(self, term_ord: int) -> bool:
        """Return whether `term_ord` occurs as a part of a camelCase word."""
        tags = self.form_tags[self.get_posting_rows(term_ord)]
        return bool(tags.item(tags.argmax()) & self.subword_bit)  # faster than max()

    def get_positions(self, term_ord: int) -> Array:
        return self.positions[self.position_starts[term_ord] : self.position_starts[term_ord + 1]]

    def get_field_rows(self, positions: Array) -> Array:
        """Return the field row of each of `positions`: docnum * FIELD_COUNT + Field."""
        return self.block_fields.take(positions >> BLOCK_SHIFT)

    def slice_positions(self, positions: Array, docnum: int, first: Field, last: Field) -> Array:
        """Return the `positions` in fields `first` to `last`, inclusive, of `docnum`."""
        row = docnum * FIELD_COUNT
        bounds = self.field_blocks[row + first : row + last + 2 : last + 1 - first] << BLOCK_SHIFT
        start, end = positions.searchsorted(bounds).tolist()
        return positions[start:end]

    def get_field_positions(self, positions: Array, docnum: int, field_name: str) -> list[int]:
        """Return `positions` relative to the start of the "title" or "body" of `docnum`."""
        fields = [Field.TITLE] if field_name == "title" else [Field.BODY, Field.BOILERPLATE]
        relative_positions: list[int] = []
        base = 0
        for field in fields:
            start = int(self.field_blocks[docnum * FIELD_COUNT + field]) << BLOCK_BITS
            absolute = self.slice_positions(positions, docnum, field, field) >> TAG_BITS
            relative_positions += (absolute.astype(np.int64) - start + base).tolist()
            # A gap of one position stops phrases from spanning body and boilerplate.
            base += int(self.field_lengths[docnum * FIELD_COUNT + field]) + 1
        return relative_positions
