"""Collapsing each group of versions to one hit, and ranking a listing below what it quotes.

A page is addressed by its row: its docnum plus the sizes of the segments before its own.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from index_store.search.collector import compute_lower_bound
from index_store.segments.arrays import Array, compute_offsets, expand_ranges, find_group_starts
from index_store.segments.segment import SegmentReader

_MAX_TERMS = 32
LISTING_FACTOR = 0.99
"""A listing scores at most this share of the page that it quotes."""
MIN_PREFERRED_SHARE = 2 / 3
"""A member that lacks query words yields to one that has them, below this share of its score."""


class PageRelations:
    """The groups and quotes among the live pages of one commit."""

    def __init__(self, segments: Sequence[SegmentReader]) -> None:
        self.segments = segments
        self.offsets = compute_offsets(np.array([s.max_doc for s in segments], np.int64))
        self.members = self.member_labels = self.listings = self.quoted = np.empty(0, np.int64)
        if any((s.group_labels != s.document_ids).any() for s in segments):
            self._load_groups()
        if any(len(s.quotes) for s in segments):
            self._load_quotes()
        self.is_empty = not len(self.members) and not len(self.listings)

    def _load_groups(self) -> None:
        """Sort the members of the groups by label, and then the preferred one first."""
        labels = np.concatenate([s.group_labels for s in self.segments])
        has_joined = labels != np.concatenate([s.document_ids for s in self.segments])
        is_live = np.concatenate([s.live_docs for s in self.segments])
        rows = (np.isin(labels, labels[has_joined]) & is_live).nonzero()[0]
        preferences = np.concatenate([s.preferences for s in self.segments], dtype=np.int64)
        self.members = rows[np.lexsort((-preferences[rows], labels[rows]))]
        self.member_labels = labels[self.members]

    def _load_quotes(self) -> None:
        quotes = np.concatenate(
            [s.quotes[np.isin(s.quotes[:, 0], s.page_ids[s.live_docs])] for s in self.segments]
        )
        rows = np.full(
            max(int(quotes.max(initial=0)), *(int(s.page_ids.max()) for s in self.segments)) + 1, -1
        )
        for offset, segment in zip(self.offsets, self.segments, strict=False):
            rows[segment.page_ids[segment.live_docs]] = offset + segment.live_docs.nonzero()[0]
        pairs = rows[quotes]
        listings, self.quoted = pairs[pairs[:, 1] >= 0].T.copy()
        self.quote_starts = find_group_starts(listings)
        self.quote_counts = np.diff(self.quote_starts, append=len(listings))
        self.listings = listings[self.quote_starts]
        self.is_grouped_listing = np.isin(self.listings, self.members)
        # Each row with a 1 stands for a distinct hit, which scores at least as much as that row.
        self._bound_weights = np.ones(self.offsets[-1], np.float32)
        self._bound_weights[np.delete(self.members, find_group_starts(self.member_labels))] = 0
        self._bound_weights[self.listings] = 0

    def select_listings(self, scores: Array, count: int) -> Array:
        """Return the indexes in `listings` of those whose score can affect the top `count` hits.

        These include all matching group members, as their scores decide which member is shown.
        """
        listing_scores = scores.take(self.listings)
        is_selected = listing_scores >= compute_lower_bound(scores * self._bound_weights, count)
        is_selected |= self.is_grouped_listing
        is_selected &= listing_scores > 0
        return is_selected.nonzero()[0]

    def get_group_rows(self, segment: SegmentReader, docnum: int) -> Array:
        label, labels = segment.group_labels.item(docnum), self.member_labels.data
        return self.members[bisect_left(labels, label) : bisect_right(labels, label)]

    def list_group_members(self, segment_ord: int, docnum: int) -> list[tuple[SegmentReader, int]]:
        """Return the segment and docnum of each page of the group, the preferred one first."""
        rows = self.get_group_rows(self.segments[segment_ord], docnum)
        if not len(rows):
            return [(self.segments[segment_ord], docnum)]
        ords = self.offsets.searchsorted(rows, "right") - 1
        docnums = (rows - self.offsets[ords]).tolist()
        return [(self.segments[n], d) for n, d in zip(ords.tolist(), docnums, strict=True)]


class RelationRescorer:
    """Applies the relations to one query. `term_ords` has each term's ordinal in each segment."""

    def __init__(self, relations: PageRelations, term_ords: list[tuple[int, ...]]) -> None:
        self._relations, self._term_ords = relations, term_ords[:_MAX_TERMS]
        self._changes: list[tuple[str, Array, Array]] = []

    def rescore_segments(
        self, scored: Iterable[tuple[Array, Array]], count: int, excluded_page_id: int | None
    ) -> list[tuple[Array, Array]]:
        """Return the changed masks and scores. Only the top `count` scores are final.

        The whole group of `excluded_page_id` is excluded.
        """
        relations = self._relations
        mask, scores = (
            np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
            for arrays in zip(*scored, strict=True)
        )
        for segment in relations.segments if excluded_page_id is not None else ():
            for docnum in ((segment.page_ids == excluded_page_id) & segment.live_docs).nonzero()[0]:
                rows = relations.get_group_rows(segment, int(docnum))
                mask[rows], scores[rows] = False, 0
        if len(relations.listings) and len(indexes := relations.select_listings(scores, count)):
            self._demote_listings(scores, indexes)
        if len(relations.members):
            self._collapse_groups(mask, scores)
        return [
            (mask[start:end], scores[start:end])
            for start, end in pairwise(relations.offsets.tolist())
        ]

    def _compute_term_masks(self, *, in_title: bool) -> Array:
        """Return, for each of the query's terms, whether each row contains it."""
        offsets = self._relations.offsets.tolist()
        masks = np.zeros((len(self._term_ords), offsets[-1]), bool)
        for number, term_ords in enumerate(self._term_ords):
            for segment, term_ord, offset in zip(
                self._relations.segments, term_ords, offsets, strict=False
            ):
                if term_ord >= 0:
                    rows = segment.get_posting_rows(term_ord)
                    docnums = segment.posting_docnums[rows]
                    if in_title:
                        docnums = docnums[segment.title_freqs[rows] > 0]
                    masks[number, offset:][docnums.astype(np.intp)] = True
        return masks

    @cached_property
    def _term_masks(self) -> Array:
        return self._compute_term_masks(in_title=False)

    def _demote_listings(self, scores: Array, indexes: Array) -> None:
        """Rank a listing below the best page that it quotes, unless it matches in its own right."""
        relations = self._relations
        rows, counts = relations.listings.take(indexes), relations.quote_counts.take(indexes)
        quoted = relations.quoted.take(expand_ranges(relations.quote_starts.take(indexes), counts))
        quoted_scores, starts = scores.take(quoted), counts.cumsum() - counts
        limits = np.maximum.reduceat(quoted_scores, starts) * LISTING_FACTOR
        is_demoted = (scores.take(rows) > limits) & (limits > 0)
        if not np.count_nonzero(is_demoted):
            return
        in_quoted = self._term_masks.take(quoted, axis=1) & (quoted_scores > 0)
        in_quoted = np.logical_or.reduceat(in_quoted, starts, axis=1)
        is_demoted &= np.logical_and.reduce(self._term_masks.take(rows, axis=1) <= in_quoted)
        in_title = self._compute_term_masks(in_title=True).take(rows, axis=1)
        is_demoted &= ~np.logical_and.reduce(in_title)
        self._set_scores("listing", scores, rows[is_demoted], limits[is_demoted])

    def _collapse_groups(self, mask: Array, scores: Array) -> None:
        """Keep each group's most preferred match, and give it the group's best score."""
        matches = mask.take(self._relations.members).nonzero()[0]
        starts = find_group_starts(self._relations.member_labels.take(matches))
        if len(starts) == len(matches):
            return
        rows, sizes = self._relations.members.take(matches), np.diff(starts, append=len(matches))
        member_scores = scores.take(rows)
        best_scores = np.maximum.reduceat(member_scores, starts)
        is_eligible = member_scores >= best_scores.repeat(sizes) * MIN_PREFERRED_SHARE
        if not is_eligible[starts].all():
            counts = self._term_masks.take(rows, axis=1).sum(axis=0, dtype=np.uint8)
            is_eligible |= counts == np.maximum.reduceat(counts, starts).repeat(sizes)
        eligible = is_eligible.nonzero()[0]
        winners = rows.take(eligible.take(eligible.searchsorted(starts)))
        self._set_scores("best version", scores, winners, best_scores)
        mask[rows], scores[rows] = False, 0
        mask[winners], scores[winners] = True, best_scores

    def _set_scores(self, signal: str, scores: Array, rows: Array, new_scores: Array) -> None:
        self._changes.append((signal, rows, new_scores - scores[rows]))
        scores[rows] = new_scores

    def explain(self, segment_ord: int, docnum: int) -> list[tuple[str, str, float]]:
        row = self._relations.offsets[segment_ord] + docnum
        return [
            (signal, "", change)
            for signal, rows, changes in self._changes
            for change in changes[rows == row].tolist()
            if change
        ]
