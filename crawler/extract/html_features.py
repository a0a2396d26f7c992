"""Finds, in one pass over the markup, which of the rarely needed tree searches a page may need."""

from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind


class Features(NamedTuple):
    """A true field only means that the markup has one of its `_MARKERS`, in any context."""

    embedded_content: bool = False
    json_ld: bool = False
    times: bool = False
    wiki_controls: bool = False
    leading_lineno_class: bool = False
    lineno_class: bool = False
    gutters: bool = False
    user_select: bool = False
    icons: bool = False
    badges: bool = False
    adjacent_links: bool = False
    nosnippet: bool = False


_MARKERS = {
    "embedded_content": "shadowroot srcdoc",
    "json_ld": "ld+json",
    "times": "<time",
    "wiki_controls": "mw-",
    "leading_lineno_class": '"lineno',
    "lineno_class": "lineno",
    "gutters": '"ln =ln line-number gutter',
    "user_select": "user-select",
    "icons": "aria-hidden material-",
    "badges": 'badge "tag "label',
    "adjacent_links": "</a><a",
    "nosnippet": "data-nosnippet",
}
_FIELDS, _PATTERNS = zip(
    *[(field, text.encode()) for field, texts in _MARKERS.items() for text in texts.split()],
    strict=True,
)
# The leftmost match kinds use SIMD, which is 20 times as fast as a substring search per pattern.
_find_matches = BytesAhoCorasick(
    _PATTERNS, MatchKind.LeftmostFirst, Implementation.DFA
).find_matches_as_indexes
_CHUNK_BYTES = 2**18
"""Bounds the length of a list of matches."""
_OVERLAP_BYTES = max(map(len, _PATTERNS))


def detect_features(markup: bytes) -> Features:
    indexes = {
        match[0]
        for start in range(0, len(markup), _CHUNK_BYTES)
        for match in _find_matches(markup[start : start + _CHUNK_BYTES + _OVERLAP_BYTES])
    }
    return Features(**{_FIELDS[index]: True for index in indexes})
