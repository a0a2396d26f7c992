"""The Dictionary of a local segment."""

import re
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
lazy from rapidfuzz import process
lazy from rapidfuzz.distance import OSA

from index_store.analysis.stemming import TAG_BITS
from index_store.search.phrases import find_phrase_positions
from index_store.search.vocabulary import Postings
from index_store.segments.arrays import find_group_starts
from index_store.segments.fields import FIELD_COUNT, TAG_MASK, TITLE_LIKE_FIELDS
from index_store.segments.impacts import IMPACT_SCALE, compute_impacts
from index_store.segments.segment import SegmentReader
from index_store.store.index_config import Weights


class SegmentDictionary:
    def __init__(self, segment: SegmentReader) -> None:
        self._segment, self._forms = segment, segment.forms
        self.analyzer, self.num_docs = segment.analyzer, segment.num_docs
        self.find_term_ord, self.get_doc_freq = segment.find_term_ord, segment.get_doc_freq

    def has_form(self, form: str) -> bool:
        return self._forms.find(form.encode()) >= 0

    def has_form_prefix(self, prefix: str) -> bool:
        start, end = self._forms.find_prefix_range(prefix.encode())
        return start < end

    def has_form_count(self, min_count: int) -> bool:
        return len(self._forms) >= min_count

    def has_phrase(self, forms: Sequence[str]) -> bool:
        return len(find_phrase_positions(self._segment, forms)) > 0

    def list_forms_with_prefix(self, prefix: str, limit: int) -> list[str]:
        start, end = self._forms.find_prefix_range(prefix.encode())
        return self._forms.decode_range(start, min(end, start + limit))

    def list_forms_containing(self, part: str, limit: int) -> list[str]:
        forms = self._forms
        matches = islice(re.finditer(re.escape(part.encode()), forms.text.data), limit)
        form_ords = forms.starts.searchsorted([match.start() for match in matches], "right") - 1
        return [forms[form_ord].decode() for form_ord in form_ords.tolist()]

    def iter_similar_forms(self, form: str, max_edits: int) -> Iterator[tuple[str, int]]:
        # Scan only forms with the same first letter, plus single edits of that letter.
        first_letter_edits = {form[1:], form[1] + form[0] + form[2:]}
        first_letter_edits |= {
            letter + rest for letter in string.ascii_lowercase for rest in (form, form[1:])
        }
        start, end = self._forms.find_prefix_range(form[0].encode())
        neighbors = process.extract(
            form,
            self._forms.decode_range(start, end),
            scorer=OSA.distance,
            score_cutoff=max_edits,
            limit=50,
        )
        candidates = [(word, edits, start + form_ord) for word, edits, form_ord in neighbors]
        candidates += [(word, 1, self._forms.find(word.encode())) for word in first_letter_edits]
        for word, edits, form_ord in candidates:
            if form_ord >= 0 and self._get_form_doc_freq(form_ord):
                yield word, edits

    def iter_completions(self, prefix: str, limit: int) -> Iterator[tuple[str, int]]:
        start, end = self._forms.find_prefix_range(prefix.encode())
        terms = self._segment.form_keys[start:end] >> TAG_BITS
        starts = np.asarray(self._segment.posting_starts)
        counts = (starts[terms + 1] - starts[terms]).astype(np.int64)
        forms_by_stem: defaultdict[int, list[int]] = defaultdict(list)
        for index in np.argsort(-counts, kind="stable")[: limit * 20].tolist():
            forms_by_stem[int(terms[index])].append(start + index)
        # Keep one form per stem: the most frequent, and then the shortest.
        for forms in islice(forms_by_stem.values(), limit * 4):
            doc_freq, _, form_ord = max(
                (self._get_form_doc_freq(f), -len(self._forms[f]), f) for f in forms
            )
            if doc_freq:
                yield self._forms[form_ord].decode(), int(counts[form_ord - start])

    def _get_form_doc_freq(self, form_ord: int) -> int:
        """Return the page count of the form `form_ord`, or of one with the same term and tag."""
        segment = self._segment
        form_key = int(segment.form_keys[form_ord])
        rows = segment.get_posting_rows(form_key >> TAG_BITS)
        tags = segment.form_tags[rows]
        if segment.info.deleted:
            tags = tags[segment.live_docs[segment.posting_docnums[rows]]]
        # A camelCase part has no tag of its own, so it counts as rare.
        return int(
            np.count_nonzero(tags & 1 << (form_key & TAG_MASK))
            or (tags & segment.subword_bit).any()
        )


def load_phrase_postings(
    segment: SegmentReader, forms: tuple[str, ...], weights: Weights
) -> Postings | None:
    if len(forms) == 1:
        if (term_ord := segment.find_term_ord(forms[0])) < 0:
            return None
        rows = segment.get_posting_rows(term_ord)
        return segment.posting_docnums[rows], segment.impacts[rows]
    if not len(positions := find_phrase_positions(segment, forms)):
        return None
    field_rows = segment.get_field_rows(positions)
    docnums, fields = np.divmod(field_rows, FIELD_COUNT)
    starts, field_weights = find_group_starts(docnums), segment.field_weights.take(field_rows)
    impacts = compute_impacts(
        np.add.reduceat(field_weights, starts),
        np.add.reduceat(field_weights * TITLE_LIKE_FIELDS.take(fields), starts),
        weights,
    )
    return docnums.take(starts), impacts * IMPACT_SCALE
