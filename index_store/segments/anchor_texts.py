"""Groups anchor texts by target page, on disk, with one block of links in memory at a time."""

from collections import Counter
from functools import cached_property

import numpy as np

from index_store.segments.arrays import Array, compute_offsets, find_group_starts
from index_store.segments.spill_file import SpillFile

MAX_ANCHOR_TEXTS = 64
"""Per target page. The most frequent texts are kept, and of equal ones the first in the crawl."""
_LOW_BITS = 0xFFFFFFFF


class AnchorTexts:
    """Add all blocks before the first `get_text`.

    A text's id is `block << 32 | index in the block`, so its lowest id gives its crawl order.
    """

    def __init__(self, spill: SpillFile, page_count: int, partition_size: int) -> None:
        self._spill, self._partition_size = spill, partition_size
        self._block_count = 0
        self._row_counts = np.zeros(page_count, np.int64)
        self._loaded_pages = range(0)
        self._starts: list[int] = []
        self._texts: list[bytes] = []
        self._frequencies: list[int] = []

    def add_block(self, texts: list[bytes], targets: Array, text_indexes: Array) -> None:
        """Add links to `targets`. `texts` are distinct, in order of first occurrence."""
        keys, counts = np.unique(targets.astype(np.int64) << 32 | text_indexes, return_counts=True)
        np.add.at(self._row_counts, keys >> 32, 1)
        hashes = np.fromiter(map(hash, texts), np.int64, len(texts))
        self._spill.append_value(("hashes", self._block_count), hashes)
        self._spill.append_value(("texts", self._block_count), (texts, keys, counts))
        self._block_count += 1

    def get_text(self, page: int) -> bytes:
        if page not in self._loaded_pages:
            self._load_partition(int(self._partition_bounds.searchsorted(page, "right")) - 1)
        index = page - self._loaded_pages.start
        rows = slice(self._starts[index], self._starts[index + 1])
        anchors: Counter[bytes] = Counter()
        get_frequency = anchors.get
        for line, frequency in zip(self._texts[rows], self._frequencies[rows], strict=True):
            for text in line.split(b"\t"):
                anchors[text] = get_frequency(text, 0) + frequency
        anchors.pop(b"", None)
        # `most_common(n)` is several times slower: its heap is written in Python.
        return b"".join(
            [
                (text + b"\n") * min(frequency.bit_length(), 6)
                for text, frequency in anchors.most_common()[:MAX_ANCHOR_TEXTS]
            ]
        )[:-1]

    def _load_partition(self, partition: int) -> None:
        start, end = self._partition_bounds[partition : partition + 2].tolist()
        self._loaded_pages, self._texts, self._frequencies = range(0), [], []
        self._starts = [0] * (end - start + 1)
        if columns := self._read_columns("anchors", partition):
            targets, text_ids, texts, frequencies = columns
            order = np.lexsort((text_ids, targets))
            self._starts = targets[order].searchsorted(np.arange(start, end + 1)).tolist()
            self._texts, self._frequencies = texts[order].tolist(), frequencies[order].tolist()
        self._loaded_pages = range(start, end)

    def _read_columns(self, name: str, partition: int) -> list[Array]:
        chunks = self._spill.iter_values((name, partition))
        return [np.concatenate(column) for column in zip(*chunks, strict=True)]

    @cached_property
    def _partition_bounds(self) -> Array:
        """Partition the blocks by target. Gives each partition's first page, and the page count."""
        offsets = compute_offsets(self._row_counts + 1)[:-1]
        bounds = np.append(find_group_starts(offsets // self._partition_size), len(offsets))
        self._find_repeated_texts()
        for block in range(self._block_count):
            [(texts, keys, counts)] = self._spill.iter_values(("texts", block))
            text_ids = np.arange(len(texts)) + (block << 32)
            for repeated_ids, first_ids in self._spill.iter_values(("repeated", block)):
                text_ids[repeated_ids & _LOW_BITS] = first_ids
            targets, indexes = keys >> 32, keys & _LOW_BITS
            columns = targets, text_ids[indexes], np.array(texts, object)[indexes], counts
            partitions = bounds.searchsorted(targets, "right") - 1
            self._spill.append_partitioned("anchors", partitions, *columns)
        return bounds

    def _find_repeated_texts(self) -> None:
        """Spill the lowest id of each text that an earlier block has too.

        A collision of 64-bit hashes could only reorder texts of equal frequency.
        """
        for block in range(self._block_count):
            [hashes] = self._spill.iter_values(("hashes", block))
            text_ids = np.arange(len(hashes)) + (block << 32)
            self._spill.append_partitioned("buckets", hashes % self._block_count, hashes, text_ids)
        for bucket in range(self._block_count):
            if columns := self._read_columns("buckets", bucket):
                order = columns[0].argsort()
                starts, text_ids = find_group_starts(columns[0][order]), columns[1][order]
                lengths = np.diff(starts, append=len(order))
                first_ids = np.minimum.reduceat(text_ids, starts).repeat(lengths)
                is_repeated = text_ids != first_ids
                text_ids, first_ids = text_ids[is_repeated], first_ids[is_repeated]
                self._spill.append_partitioned("repeated", text_ids >> 32, text_ids, first_ids)
