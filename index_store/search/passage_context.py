"""Expanding a match to the whole blocks or sentences around it, within its section."""

from index_store.document import SECTION_MARK
from index_store.utils.text_breaks import find_chunk_end, list_breaks

MAX_PASSAGE_LENGTH = 1200
_LEADING_LENGTH = 400
_MAX_HEAD_BYTES = 250
_WINDOW_BYTES = 4 * (MAX_PASSAGE_LENGTH + 1)  # so that a truncated window exceeds the maximum


def expand_passage(text: bytes, offset: int) -> str:
    """Return the passage around byte `offset` of `text`. An ellipsis marks omitted text."""
    before = text[max(offset - _WINDOW_BYTES, 0) : offset].decode(errors="ignore")
    before = before.rpartition(SECTION_MARK)[2]
    after, *next_sections = (
        text[offset : offset + _WINDOW_BYTES].decode(errors="ignore").split(SECTION_MARK)
    )
    section = before + after
    for next_section in next_sections:
        # A heading with no body, such as an overload's signature, shares the next section's.
        if "\n" in section.strip():
            break
        section = next_section
        after += next_section
    start, head = 0, ""
    if len(before) > max(_LEADING_LENGTH + _MAX_HEAD_BYTES, MAX_PASSAGE_LENGTH - len(after)):
        head = _get_section_head(text, offset)
        earliest = len(before) - max(_LEADING_LENGTH, MAX_PASSAGE_LENGTH - len(head + after))
        start = min(list_breaks(before, earliest, len(before)), default=earliest)
    content = (before + after).rstrip()
    end = find_chunk_end(content, start, MAX_PASSAGE_LENGTH - len(head))
    passage = head + "…" * (start > 0) + content[start:end].strip() + "…" * (end < len(content))
    return "\n".join(filter(None, map(str.strip, passage.split("\n"))))


def _get_section_head(text: bytes, offset: int) -> str:
    """Return the first two whole lines of the section at `offset`: a heading and a signature."""
    if not (start := text.rfind(SECTION_MARK.encode(), 0, offset) + 1):
        return ""
    head = text[start : min(start + _MAX_HEAD_BYTES, offset)].decode(errors="ignore")
    return "".join(f"{line}\n" for line in head.split("\n")[:-1][:2])
