"""Finding where to split text: between blocks, lines, sentences or words, in that order."""

import re

_BREAKS = [re.compile(pattern) for pattern in (r"\n\n+", r"\n", r"[.!?] |。", r" ")]


def list_breaks(text: str, start: int, end: int) -> list[int]:
    """Return the offsets after the separators of the strongest kind in `text[start:end]`."""
    for pattern in _BREAKS:
        if offsets := [match.end() for match in pattern.finditer(text, start, end)]:
            return offsets
    return []


def find_chunk_end(text: str, start: int, max_length: int) -> int:
    """Return the end of the chunk at `start`: a break in its second half, if it has one."""
    end = start + max_length
    if end >= len(text):
        return len(text)
    return max(list_breaks(text, start + max_length // 2, end), default=end)
