"""Reading several indexes as one, with statistics over all their pages."""

import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from index_store.search.reader_manager import IndexReader, ReaderManager
from index_store.segments.combined_segment import CombinedSegment
from index_store.segments.fields import make_keyword_term
from index_store.segments.impacts import compute_average_lengths
from index_store.segments.multi_terms import count_facet_values
from index_store.store.index_config import IndexSettings
from index_store.store.manifest import Manifest


class CombinedReader(IndexReader):
    """One commit of each index. An id is a member's id * len(members) + that member's ordinal."""

    def __init__(self, members: list[IndexReader]) -> None:
        self._members = members
        segment_lists = [
            [CombinedSegment(segment, index_ord, len(members)) for segment in member.segments]
            for index_ord, member in enumerate(members)
        ]
        self.hidden_page_ids = _hide_repeated_urls(segment_lists)
        segments = [*segments for segments in segment_lists]
        settings = _combine_settings([member.manifest.settings for member in members])
        averages = compute_average_lengths(segments)
        for segment in segments:
            segment.apply_statistics(averages, settings.weights)
        term_count = max(member.manifest.term_count for member in members)
        manifest = Manifest(revision=1, term_count=term_count, settings=settings)
        super().__init__(members[0].directory, manifest, [*segments])

    @property
    def members(self) -> list[IndexReader]:
        return self._members


def _combine_settings(all_settings: list[IndexSettings]) -> IndexSettings:
    """The first index gives the weights and stop words. Vectors need one model in all."""
    first = all_settings[0]
    pins: dict[str, tuple[str, ...]] = {}
    for settings in all_settings:
        for query, urls in settings.pins.items():
            pins[query] = pins.get(query, ()) + urls
    return replace(
        first,
        synonyms=tuple(dict.fromkeys([*settings.synonyms for settings in all_settings])),
        boosts=tuple(dict.fromkeys([*settings.boosts for settings in all_settings])),
        pins=pins,
        model=first.model if all(s.model == first.model for s in all_settings) else "",
    )


def _hide_repeated_urls(segment_lists: list[list[CombinedSegment]]) -> frozenset[int]:
    """Keep each URL only in the first index that has it. Return the ids of the other pages."""
    index_counts = Counter([*count_facet_values(segments, "site") for segments in segment_lists])
    shared_terms = [make_keyword_term("site", s) for s, count in index_counts.items() if count > 1]
    seen_urls: set[bytes] = set()
    hidden_page_ids = []
    for segment in (*segments for segments in segment_lists):
        repeated = []
        for term_ord in map(segment.terms.find, shared_terms):
            if term_ord < 0:
                continue
            docnums = segment.posting_docnums[segment.get_posting_rows(term_ord)]
            for docnum in docnums[segment.live_docs[docnums]].tolist():
                url = segment.stored_fields[docnum].partition(b" ")[0]
                if url in seen_urls:
                    repeated.append(docnum)
                seen_urls.add(url)
        if repeated:
            segment.hide_pages(np.array(repeated))
            hidden_page_ids += segment.page_ids[repeated].tolist()
    return frozenset(hidden_page_ids)


class CombinedReaderManager:
    """Provides a reader of the latest commit of each of `directories`."""

    def __init__(self, directories: Sequence[Path]) -> None:
        names = _make_index_names(directories)
        self._managers = list(map(ReaderManager, directories, names, strict=True))
        self._lock = threading.Lock()
        self._reader = CombinedReader([manager.get() for manager in self._managers])

    def get(self) -> IndexReader:
        with self._lock:
            members = [manager.get() for manager in self._managers]
            if members != self._reader.members:
                self._reader = CombinedReader(members)
            return self._reader

    def close(self) -> None:
        for manager in self._managers:
            manager.close()


def _make_index_names(directories: Sequence[Path]) -> list[str]:
    """Return the shortest suffix of each path that no other has. Visitors see these names."""
    paths = [directory.absolute().parts for directory in directories]
    names = []
    for parts in paths:
        suffixes = (parts[-length:] for length in range(1, len(parts) + 1))
        unique = (s for s in suffixes if sum(other[-len(s) :] == s for other in paths) == 1)
        names.append(str(Path(*next(unique, parts))))
    return names
