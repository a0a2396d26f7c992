"""Building a segment from pages."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain
from pathlib import Path

import numpy as np

from index_store.catalog.reader import CatalogReader
from index_store.segments.arrays import Array
from index_store.segments.bytes_array import BytesArray
from index_store.segments.impacts import compute_average_lengths
from index_store.segments.merge import MergeInput, merge_batches
from index_store.segments.page_analyzer import AnalyzedBatch, AnalyzerOptions, PageAnalyzer
from index_store.segments.page_groups import PageGrouper
from index_store.segments.segment import SegmentReader, pack_freqs
from index_store.segments.segment_file import write_segment_file
from index_store.store.index_config import IndexSettings
from index_store.store.manifest import SegmentInfo
from index_store.store.paths import SEGMENTS


class SegmentBuilder:
    """Writes segment files to `disks`, and commits nothing."""

    def __init__(self, catalog: CatalogReader, settings: IndexSettings, disks: list[Path]) -> None:
        self.catalog, self.settings, self._disks = catalog, settings, disks
        self._directory = catalog.path.parent.absolute()
        self._segment_directory = self._directory / SEGMENTS
        self.analyzer = PageAnalyzer(
            AnalyzerOptions(self._directory, settings.stemmer, settings.stop_words, settings.model)
        )

    def build_segment(self, batch: AnalyzedBatch, segments: list[SegmentReader]) -> SegmentReader:
        """Write a searchable segment of `batch`, whose pages may join the groups of `segments`."""
        page_ids, document_ids = batch.page_columns["page_ids"], batch.page_columns["documents"]
        columns = PageGrouper(self.catalog).build_columns(
            batch.urls, page_ids, document_ids, segments
        )
        columns["dates"] = self.load_dates(document_ids)
        return self.write_batch(batch._replace(page_columns=batch.page_columns | columns), segments)

    def write_batch(self, batch: AnalyzedBatch, segments: list[SegmentReader]) -> SegmentReader:
        """Like `build_segment`, but without groups and dates, which an optimization computes."""
        field_lengths = batch.inverted.field_lengths
        return self.write_segment(
            batch.stemmer,
            [MergeInput(batch.inverted, np.arange(len(field_lengths)))],
            compute_average_lengths(segments, field_lengths),
            batch.stored_fields,
            lambda: batch.page_columns,
        )

    def load_dates(self, document_ids: Array) -> Array:
        batches = batched(map(int, document_ids), 1000, strict=False)
        dates = (self.catalog.list_last_modified(list(batch)) for batch in batches)
        return np.fromiter(chain.from_iterable(dates), np.int64, len(document_ids))

    def write_segment(
        self,
        stemmer: str,
        inputs: list[MergeInput],
        averages: list[float],
        stored_fields: list[bytes],
        compute_page_columns: Callable[[], dict[str, Array]],
    ) -> SegmentReader:
        """Merge `inputs` into a new segment.

        `compute_page_columns` returns arrays by stored name. It runs during the merge, which
        spends most of its time in NumPy without the GIL.
        """
        with ThreadPoolExecutor(1) as executor:
            merge = executor.submit(
                merge_batches, inputs, len(stored_fields), averages, self.settings.weights
            )
            page_columns = compute_page_columns()
            arrays = merge.result()
        arrays |= page_columns | BytesArray.from_strings(stored_fields).to_arrays(
            "labels", searchable=False
        )
        return self.open_segment(write_segment_file(pack_freqs(arrays), self._disks), stemmer)

    def open_segment(self, path: Path, stemmer: str, deleted: bytes = b"") -> SegmentReader:
        file = path.name if path.parent == self._segment_directory else str(path)
        return SegmentReader(self._segment_directory, SegmentInfo(file, stemmer, deleted))
