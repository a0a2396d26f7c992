"""Cutting a snippet out of decoded text, and mapping its matches to marks."""

import re

from index_store.document import SECTION_MARK
from index_store.search.term_finder import Match

PASSAGE_LENGTH = 220
LEADING_CONTEXT = 60
_LAST_SENTENCE_END = re.compile(r".*(?:[.!?] |[\n\f。])", re.DOTALL)

type Span = tuple[int, int]


def cut_excerpt(
    region: str, focus: int, matches: list[Match], *, starts_line: bool, has_more: bool
) -> tuple[str, list[Span]]:
    """Return the text around offset `focus` of `region`, and the spans of `matches` in it.

    `starts_line` and `has_more` tell whether the ends of `region` need an ellipsis.
    """
    left, ellipsis = 0, "" if starts_line else "…"
    if sentence := _LAST_SENTENCE_END.match(region, max(focus - LEADING_CONTEXT, 0), focus):
        left, ellipsis = sentence.end(), ""
    elif focus > LEADING_CONTEXT:
        left = region.find(" ", focus - LEADING_CONTEXT, focus) + 1 or focus - LEADING_CONTEXT // 3
        ellipsis = "…"
    right = left + PASSAGE_LENGTH
    if right < len(region) and (space := region.rfind(" ", right - 30, right)) > 0:
        right = space
    excerpt = region[left:right]
    for separator in "\n\t\r" + SECTION_MARK:
        excerpt = excerpt.replace(separator, " ")
    left += len(excerpt) - len(excerpt.lstrip())
    text = ellipsis + excerpt.strip() + "…" * (has_more or right < len(region.rstrip()))
    shift = len(ellipsis) - left
    marks: list[Span] = []
    for start, end, _, _ in matches:
        if left <= start and end <= right:
            if marks and start + shift <= marks[-1][1]:
                marks[-1] = marks[-1][0], max(marks[-1][1], end + shift)
            else:
                marks.append((start + shift, end + shift))
    return _collapse_spaces(text, marks) if "  " in text else (text, marks)


def _collapse_spaces(text: str, marks: list[Span]) -> tuple[str, list[Span]]:
    """Collapse the runs of spaces left by section marks and blank lines, and adjust `marks`."""
    while (offset := text.find("  ") + 1) > 0:
        rest = text[offset:].lstrip(" ")
        removed = len(text) - offset - len(rest)
        text = text[:offset] + rest
        marks = [(a - removed, b - removed) if a > offset else (a, b) for a, b in marks]
    return text, marks
