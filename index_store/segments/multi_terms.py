"""Term enumeration and statistics across all segments."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from index_store.analysis.stemming import TAG_BITS
from index_store.analysis.stop_words import get_language_stop_words
from index_store.segments.arrays import Array
from index_store.segments.bytes_array import BytesArray
from index_store.segments.fields import get_keyword_value, make_keyword_term
from index_store.segments.segment import SegmentReader

_TERM_BATCH_SIZE = 1024


def compute_doc_freqs(segment: SegmentReader, start: int, end: int) -> Array:
    """Return the document frequency, in title or body, of each term from `start` to `end`."""
    rows = segment.get_posting_rows(start, end)
    is_present = (segment.body_freqs[rows] | segment.title_freqs[rows]) > 0
    if segment.info.deleted:
        is_present &= segment.live_docs[segment.posting_docnums[rows]]
    starts = np.asarray(segment.posting_starts[start:end]) - rows.start
    return np.add.reduceat(is_present, starts, dtype=np.int64)


def get_stop_terms(segment: SegmentReader, stop_words: Collection[str]) -> set[bytes]:
    language_stop_words = get_language_stop_words(segment.info.stemmer, stop_words)
    return set(map(segment.analyzer.get_term, [*stop_words, *language_stop_words]))


def get_stop_term_ords(segment: SegmentReader, stop_words: Collection[str]) -> set[int]:
    return set(map(segment.terms.find, get_stop_terms(segment, stop_words))) - {-1}


def iter_terms(
    segments: Sequence[SegmentReader], stop_words: Collection[str], prefix: bytes
) -> Iterator[tuple[str, int]]:
    """Yield each term that starts with `prefix` and its document frequency, in term order."""
    term_lists = [
        _iter_segment_terms(segment, get_stop_terms(segment, stop_words), prefix)
        for segment in segments
    ]
    for term, counts in groupby(heapq.merge(*term_lists), key=itemgetter(0)):
        yield term.decode(), sum(count for _, count in counts)


def _iter_segment_terms(
    segment: SegmentReader, stop_set: set[bytes], prefix: bytes
) -> Iterator[tuple[bytes, int]]:
    first, last = segment.terms.find_prefix_range(prefix)
    for start in range(max(first, segment.first_text_term_ord), last, _TERM_BATCH_SIZE):
        end = min(start + _TERM_BATCH_SIZE, last)
        counts = compute_doc_freqs(segment, start, end).tolist()
        for term, count in zip(segment.terms.get_range(start, end), counts, strict=True):
            if count and term not in stop_set:
                yield term, count


def count_terms(segments: Sequence[SegmentReader], stop_words: Collection[str]) -> int:
    term_lists = []
    for segment in segments:
        is_present = compute_doc_freqs(segment, 0, len(segment.terms)) > 0
        is_present[list(get_stop_term_ords(segment, stop_words))] = False
        if len(segments) == 1:
            return int(np.count_nonzero(is_present))
        term_lists.append(segment.terms.take(is_present.nonzero()[0]))
    return len(BytesArray.concatenate(term_lists).compute_ordinals()[1]) if term_lists else 0


def find_surface_form(segments: Sequence[SegmentReader], stem: str) -> str:
    """Return the shortest indexed surface form of `stem`."""
    for segment in segments:
        if (term_ord := segment.terms.find(stem.encode())) >= 0:
            form_ords = (segment.form_keys >> TAG_BITS == term_ord).nonzero()[0].tolist()
            return min(
                (segment.forms[form_ord].decode() for form_ord in form_ords), key=len, default=stem
            )
    return stem


def count_facet_values(segments: Sequence[SegmentReader], name: str) -> dict[str, int]:
    """Return the page count of each value of the keyword field `name`, in descending order."""
    counts: Counter[str] = Counter()
    for segment in segments:
        for term_ord in range(*segment.terms.find_prefix_range(make_keyword_term(name, ""))):
            counts[get_keyword_value(segment.terms[term_ord])] += segment.get_doc_freq(term_ord)
    return dict((+counts).most_common())


def iter_postings(
    segments: Sequence[SegmentReader], form: str
) -> Iterator[tuple[str, list[int], list[int]]]:
    """Yield the URL, body positions and title positions of each page that contains `form`."""
    for segment in segments:
        term_ord = segment.find_term_ord(form)
        if term_ord < 0 and (term_ord := segment.terms.find(form.encode())) < 0:
            continue
        positions = segment.get_positions(term_ord)
        docnums = segment.posting_docnums[segment.get_posting_rows(term_ord)]
        for docnum in docnums[segment.live_docs[docnums]].tolist():
            body = segment.get_field_positions(positions, docnum, "body")
            title = segment.get_field_positions(positions, docnum, "title")
            if body or title:
                yield segment.get_url_and_title(docnum)[0], body, title
