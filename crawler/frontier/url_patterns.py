"""Generalizes URLs into the patterns by which a crawl learns what is worth requesting."""

import re
from collections import Counter
from urllib.parse import unquote

_REPEATED_SEGMENTS = re.compile(r"((?:/[^/\d][^/]*){1,4}?)\1{3}(?![^/])|(/\d+)\2{7}")
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W_]+")
_COMPONENT = re.compile(r"[^/?&;=]+")
_PAGINATION_WORDS = frozenset({"p", "pg", "page", "paged", "start", "offset", "skip", "from"})
_YEAR_SEGMENT = re.compile(r"/\d{4}/")
_EDITION_SEGMENT = re.compile(
    r"(?:[a-z]+[-_]?)?\d+(?:\.\w+)+|v?\d{1,2}|[a-z]{2}(?:[-_][a-z]{2,4})?"
    r"|stable|latest|current|next|dev(?:el)?|main|master",
    re.IGNORECASE,
)


def has_repeated_segments(url: str) -> bool:
    path, _, query = url.partition("?")
    if query and max(Counter(filter(None, query.split("&"))).values(), default=0) >= 3:
        return True
    segments = path.split("/")
    return len(segments) - len(set(segments)) >= 3 and bool(_REPEATED_SEGMENTS.search(path))


def get_patterns(url: str) -> tuple[str, str, str]:
    """The host, the section and the shape of `url`: h, h/shop and h/shop/*?color=*&size=*."""
    path, _, query = url.partition("?")
    _, _, host, first_segment, *segments = path.split("/")
    is_named = segments or query or not first_segment
    section = f"{host}/{_NUMBER.sub('*', first_segment) if is_named else '*'}"
    shape = section + "/*" * len(segments)
    if query:
        names = {part.partition("=")[0] if "=" in part else "" for part in query.split("&")}
        shape += "?" + "&".join(f"{name}=*" if name else "*" for name in sorted(names))
    return host, section, shape


def get_template(url: str, parent_url: str) -> str:
    """`url` with "*" for its numbers and for what it copies from `parent_url`."""
    _, _, host, path = url.split("/", 3)
    copied = set(_COMPONENT.findall(parent_url.split("/", 3)[3]))
    path = _COMPONENT.sub(lambda match: "*" if match[0] in copied else match[0], path)
    return f"{host}/{_NUMBER.sub('*', path)}"


def get_words(url: str) -> set[str]:
    return set(_WORD.findall(unquote(url.split("/", 3)[3]).lower()))


def get_filter_words(url: str) -> set[str]:
    """The words of `url` that are neither numbers nor pagination."""
    return {word for word in get_words(url) - _PAGINATION_WORDS if not word.isdigit()}


def get_edition(url: str) -> str:
    """The directories of `url` that may name a mirror, a version or a language."""
    path = url.partition("?")[0]
    first, *others = path.rstrip("/").split("/")[3:-1] or [""]
    if _YEAR_SEGMENT.search(path):
        return _NUMBER.sub("*", first)
    return "/".join([first, *filter(_EDITION_SEGMENT.fullmatch, others)])
