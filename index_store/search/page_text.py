"""A page's stored text with an index of its sections, and a cache of those."""

import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Hashable, Sequence

import numpy as np

from index_store.document import SECTION_MARK, StoredText

MAX_TEXT_CACHE_BYTES = 256 * 2**20
_ENTRY_OVERHEAD_BYTES = 1500
_MAX_HEADINGS_READ = 40


class PageText:
    """Sections are numbered from 1. Section 0 is the text before the first SECTION_MARK."""

    __slots__ = ("_line_starts", "_lowercase_lines", "_section_starts", "byte_count", "stored")

    def __init__(self, stored: StoredText) -> None:
        self.stored = stored
        self._section_starts = _find_part_starts(stored.text, SECTION_MARK)
        self._line_starts = _find_part_starts(stored.sections, "\n")
        self._lowercase_lines = stored.sections.lower()
        self.byte_count = sum(map(len, stored)) + len(stored.sections) + _ENTRY_OVERHEAD_BYTES
        self.byte_count += 8 * (len(self._section_starts) + len(self._line_starts))

    def get_section_start(self, section: int) -> int:
        starts = self._section_starts
        return starts[section - 1] if section <= len(starts) else len(self.stored.text)

    def get_anchor_and_heading(self, offset: int) -> tuple[str, str]:
        """Return those of the section at byte `offset`, or empty strings if there is none."""
        section, starts = bisect_right(self._section_starts, offset), self._line_starts
        if not 0 < section <= len(starts) + 1:
            return "", ""
        start = starts[section - 2] if section > 1 else 0
        end = starts[section - 1] - 1 if section <= len(starts) else None
        anchor, _, heading = self.stored.sections[start:end].decode().partition("\t")
        return anchor, heading

    def find_headings(self, substring: bytes, others: list[bytes]) -> list[tuple[int, int, bytes]]:
        """Return the name length, section and heading of the first lines with `substring`.

        An ASCII line must also contain all of `others`. A name ends at a signature's parameters.
        """
        lines, starts, headings, end = self._lowercase_lines, self._line_starts, [], 0
        for _ in range(_MAX_HEADINGS_READ):
            if (offset := lines.find(substring, end)) < 0:
                break
            index = bisect_right(starts, offset)
            start = starts[index - 1] if index else 0
            end = starts[index] - 1 if index < len(starts) else len(lines)
            line = lines[start:end]
            for other in others:
                if line.find(other) < 0 and line.isascii():
                    break
            else:
                heading = self.stored.sections[start:end].partition(b"\t")[2]
                headings.append((len(heading.partition(b"(")[0]), index + 1, heading))
        return headings


def _find_part_starts(text: bytes, separator: str) -> Sequence[int]:
    """Return the offset after each one-byte `separator` in `text`."""
    return ((np.frombuffer(text, np.uint8) == ord(separator)).nonzero()[0] + 1).data


class PageTextCache:
    """A thread-safe LRU cache of at most MAX_TEXT_CACHE_BYTES."""

    def __init__(self) -> None:
        self._pages: OrderedDict[Hashable, PageText] = OrderedDict()
        self._byte_count = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> PageText | None:
        with self._lock:
            if page := self._pages.get(key):
                self._pages.move_to_end(key)
        return page

    def add(self, key: Hashable, page: PageText) -> None:
        with self._lock:
            if key not in self._pages:
                self._pages[key] = page
                self._byte_count += page.byte_count
            while self._byte_count > MAX_TEXT_CACHE_BYTES and len(self._pages) > 1:
                self._byte_count -= self._pages.popitem(last=False)[1].byte_count
