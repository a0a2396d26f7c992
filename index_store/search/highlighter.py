"""Selecting a hit's best passage, its highlighted spans and its section."""

import math
from typing import NamedTuple

from index_store.analysis.folding import fold_accents
from index_store.document import SECTION_MARK
from index_store.search.excerpts import LEADING_CONTEXT, PASSAGE_LENGTH, Span, cut_excerpt
from index_store.search.page_text import PageText
from index_store.search.passages import MAX_REGION_BYTES, find_best_regions
from index_store.search.phrases import find_phrase_positions
from index_store.search.query import TextKind, TextQuery
from index_store.search.term_finder import PHRASE_TERM, Match, TermFinder, get_required_substring
from index_store.search.terms import Term, expand_prefix, get_primary_forms, get_trailing_prefix
from index_store.search.variants import Variant
from index_store.segments.arrays import Array
from index_store.segments.segment import SegmentReader

_PASSAGE_BYTES = 4 * PASSAGE_LENGTH
_MAX_OCCURRENCES = 200
_MAX_PREFIX_TERMS, _MAX_WEIGHTED_PREFIX_TERMS = 200, 12
_PHRASE_WEIGHT = 100.0
_VARIANT_WEIGHT = 0.3
"""The weight of a variant or a prefix expansion. A typed word weighs over 1."""
_LINE_SEPARATORS = b"\n" + SECTION_MARK.encode()


class Passage(NamedTuple):
    text: str
    marks: list[Span]
    """The start and end offsets of the matches in `text`."""
    anchor: str
    heading: str
    source: bytes
    """The stored field that `text` is from."""
    offset: int
    """The byte offset in `source` of the best match."""


class Highlighter:
    """Extracts passages for one query from the pages of one segment."""

    def __init__(
        self,
        segment: SegmentReader,
        segment_ord: int,
        texts: list[TextQuery],
        terms: list[Term],
        variants: list[Variant],
    ) -> None:
        self._segment, analyzer = segment, segment.analyzer
        present = [term for term in terms if term.term_ords[segment_ord] >= 0]
        # Rarer terms weigh more in passage selection.
        self._weighted_ords = [
            (t.term_ords[segment_ord], 1 + 1 / (1 + t.doc_freq)) for t in present
        ]
        self._term_weights = {segment.terms[n]: weight for n, weight in self._weighted_ords}
        self._weighted_phrases: list[tuple[list[str], float]] = []
        marked_terms = set(self._term_weights)
        for text in texts:
            if text.kind == TextKind.PREFIX:
                prefix = get_trailing_prefix(text.text)
                term_ords = expand_prefix(segment, prefix)[:_MAX_PREFIX_TERMS].tolist()
                marked_terms.update(map(segment.terms.__getitem__, term_ords))
                term_ords.sort(key=segment.get_doc_freq, reverse=True)
                del term_ords[_MAX_WEIGHTED_PREFIX_TERMS:]
                self._weighted_ords += [(term_ord, _VARIANT_WEIGHT) for term_ord in term_ords]
            elif text.kind == TextKind.PHRASE and len(forms := get_primary_forms(text.text)) > 1:
                self._weighted_phrases.append((forms, _PHRASE_WEIGHT))
        self._quoted_word_count = sum(len(forms) for forms, _ in self._weighted_phrases)
        for variant in variants:
            if len(variant.forms) > 1:
                self._weighted_phrases.append((list(variant.forms), _VARIANT_WEIGHT))
            elif (term_ord := segment.find_term_ord(variant.forms[0])) >= 0:
                self._weighted_ords.append((term_ord, _VARIANT_WEIGHT))
                marked_terms.add(analyzer.get_term(variant.forms[0]))
        phrases = [list(map(analyzer.get_term, forms)) for forms, _ in self._weighted_phrases]
        self._finder = TermFinder(analyzer, marked_terms, phrases)
        self._heading_substring = b"" if self._quoted_word_count else self._get_rarest_stem(present)
        substrings = {get_required_substring(analyzer, term) for term in self._term_weights}
        self._other_substrings = [s for s in substrings if s not in self._heading_substring]

    def _get_rarest_stem(self, terms: list[Term]) -> bytes:
        """Return the common prefix of the rarest word and its term."""
        if not (words := [term for term in terms if term.is_positional]):
            return b""
        form = min(words, key=lambda term: term.doc_freq).surface_form
        stem = self._segment.analyzer.get_term(form)
        while not fold_accents(form).encode().startswith(stem):
            stem = stem[:-1]
        return stem

    def find_regions(self, docnums: Array) -> list[Span | None]:
        """Return the byte range with the highest term weight in each of the sorted `docnums`."""
        segment = self._segment
        weighted_positions = [
            (segment.get_positions(term_ord), weight) for term_ord, weight in self._weighted_ords
        ]
        for forms, weight in self._weighted_phrases:
            positions = find_phrase_positions(segment, forms, subwords=weight != _PHRASE_WEIGHT)
            weighted_positions.append((positions, weight))
        return find_best_regions(segment, docnums, weighted_positions, _PASSAGE_BYTES)

    def get_passage(self, page: PageText, offset: int | None, region: Span | None) -> Passage:
        """Return the passage at byte `offset` of the main text, or the best one in `region`.

        A section whose heading has all the terms precedes `region`.
        """
        stored = page.stored
        if offset is not None:
            start = max(offset - LEADING_CONTEXT, 0)
            return self._extract_passage(page, stored.text, start, offset + _PASSAGE_BYTES, offset)
        if section := self._find_matching_section(page):
            start = page.get_section_start(section)
            return self._extract_passage(page, stored.text, start, start + _PASSAGE_BYTES, start)
        # The stored text may be newer, and shorter, than the indexed text.
        if region and region[0] < len(stored.text):
            return self._extract_passage(page, stored.text, *region)
        # Boilerplate is shown only for a page that has nothing else.
        for text in (stored.description, stored.alt, b"" if stored.text else stored.boilerplate):
            if self._finder.find_matches(text[:MAX_REGION_BYTES].decode(errors="ignore")):
                return self._extract_passage(page, text, 0, MAX_REGION_BYTES)
        text = stored.description or stored.text or stored.boilerplate
        return self._extract_passage(page, text, 0, _PASSAGE_BYTES, 0)._replace(anchor="")

    def _find_matching_section(self, page: PageText) -> int | None:
        """Return the section with the shortest heading that contains all terms."""
        if self._heading_substring:
            headings = page.find_headings(self._heading_substring, self._other_substrings)
            for _, section, heading in sorted(headings):
                tokens = self._finder.find_tokens(heading.decode())
                if self._term_weights.keys() <= {token[2] for token in tokens}:
                    return section
        return None

    def _extract_passage(
        self, page: PageText, text: bytes, start: int, end: int, offset: int | None = None
    ) -> Passage:
        """Extract the passage at byte `offset`, or else the best one between `start` and `end`."""
        from_start = offset == start
        starts_line = from_start or not start or text[start - 1] in _LINE_SEPARATORS
        if not starts_line:
            start = text.find(b" ", start - 1, start + LEADING_CONTEXT) + 1 or start
        while start < len(text) and text[start] & 0xC0 == 0x80:  # a UTF-8 continuation byte
            start += 1
        region = text[start:end].decode(errors="ignore")
        matches = self._finder.find_matches(region[: PASSAGE_LENGTH + 40] if from_start else region)
        if offset is None:
            focus = self._find_best_offset(matches)
        else:
            focus = len(text[start:offset].decode(errors="ignore"))
        offset = start + len(region[:focus].encode())
        snippet, marks = cut_excerpt(
            region, focus, matches, starts_line=starts_line, has_more=end < len(text)
        )
        anchor, heading = page.get_anchor_and_heading(offset if text is page.stored.text else -1)
        return Passage(snippet, marks, anchor, heading, text, offset)

    def _find_best_offset(self, matches: list[Match]) -> int:
        """Return the offset of the match that starts the window with the most distinct terms."""
        all_terms = {match[2] for match in matches}
        best_score, best_offset = 0.0, 0
        for first, (start, _, _, _) in enumerate(matches[:_MAX_OCCURRENCES]):
            limit = start + PASSAGE_LENGTH - LEADING_CONTEXT
            terms = [term for _, end, term, _ in matches[first : first + 12] if end <= limit]
            distinct = set(terms)
            if len(distinct) == len(all_terms) and not self._quoted_word_count:
                return start
            # sum() would depend on set order, which differs between processes.
            score = math.fsum([self._term_weights.get(term, _VARIANT_WEIGHT) for term in distinct])
            score += _PHRASE_WEIGHT * min(terms.count(PHRASE_TERM), self._quoted_word_count)
            if score > best_score or not first:
                best_score, best_offset = score, start
        return best_offset
