"""A page's words without those that vary between two responses with one message."""

import calendar
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from urllib.parse import unquote

from crawler.fetch.error_phrases import Hint, find_hint
from index_store import urls

MAX_NOTICE_LENGTH = 3_000
"""In characters. A longer text is an error page only if it replaces several stored pages."""
_FULL_HINT_SEARCH_LENGTH, _HINT_SEARCH_PREFIX = 1_000, 300
_MAX_PROFILED_LENGTH = 20_000
_OPENING_LENGTH = 40
_MAX_COMPARISONS = 8
_MIN_TITLE_MATCH_SIMILARITY = 0.6
_CJK = "\u3040-\u9fff"
_TOKEN = re.compile(rf"[{_CJK}]|[^\W_{_CJK}]+")
_NUMBERED_WORD = re.compile(r"(?![a-f]+\d)\D{3,}\d{1,3}")
# Whole, because one part of a UUID may have no digit.
_IDENTIFIER = re.compile(r"(?<![a-z0-9])(?=[a-z-]{0,40}\d)[a-z0-9][a-z0-9-]{11,}")
_DATE_WORDS = frozenset(name.lower() for name in (*calendar.month_abbr, *calendar.day_abbr))


def split_words(text: str) -> set[str]:
    """The distinct words of `text`, without numbers, request ids and dates."""
    tokens = set(_TOKEN.findall(_IDENTIFIER.sub(" ", text.lower())))
    return {t for t in tokens if t.isalpha() or _NUMBERED_WORD.fullmatch(t)} - _DATE_WORDS


def are_unrelated(url: str, other_url: str) -> bool:
    """False for spellings or versions of one page, such as /a, /a/index.html and /v2/a."""
    (name, query), (other_name, other_query) = _split_name(url), _split_name(other_url)
    return name != other_name or bool(query and other_query and query != other_query)


def _split_name(url: str) -> tuple[str, str]:
    path, _, query = urls.get_path_and_query(url).lower().partition("?")
    path = re.sub(r"(/index)?(\.\w+)?/?$", "", path, count=1)
    return path.rpartition("/")[2], query


class PageProfile:
    def __init__(self, url: str, title: str, text: str, old_title: str = "") -> None:
        self.url, self.title, self.text = url, title, text[:_MAX_PROFILED_LENGTH]
        self.link_count = 0
        self.has_new_title = title != old_title

    @cached_property
    def url_words(self) -> frozenset[str]:
        return frozenset(_TOKEN.findall(unquote(self.url).lower()))

    @cached_property
    def mask(self) -> frozenset[str]:
        """The words that a template may have copied from the request."""
        return self.url_words if self.has_new_title else self.url_words | split_words(self.title)

    @cached_property
    def words(self) -> tuple[str, ...]:
        # A tuple of shared strings takes a tenth of a set's memory.
        return tuple(map(sys.intern, split_words(f"{self.title} {self.text}")))

    @cached_property
    def hint(self) -> Hint | None:
        text = self.text
        if len(text) > MAX_NOTICE_LENGTH:
            return None
        text = text if len(text) <= _FULL_HINT_SEARCH_LENGTH else text[:_HINT_SEARCH_PREFIX]
        return find_hint(f"{self.title} {text}", self.url_words)

    @property
    def identifiers(self) -> frozenset[str]:
        found = _IDENTIFIER.findall(self.text.lower())
        # With two letters, unlike a date or an article number.
        found = [token for token in found if sum(map(str.isalpha, token)) > 1]
        return frozenset(token for token in found if token not in self.url.lower())

    @property
    def has_hint_in_title(self) -> bool:
        return self.hint is not None and find_hint(self.title, self.url_words) is self.hint

    @property
    def generic_title(self) -> str:
        return self.title.replace(self._path, "") if len(self._path) > 1 else self.title

    @cached_property
    def _path(self) -> str:
        return unquote(urls.get_path_and_query(self.url).partition("?")[0])

    @property
    def echoes_path(self) -> bool:
        return len(self._path) > 1 and self._path in self.text

    def has_same_opening(self, other: PageProfile) -> bool:
        first, second = (p.text.replace(p._path, "")[:_OPENING_LENGTH] for p in (self, other))
        return first == second

    def has_same_text(self, other: PageProfile) -> bool:
        words, other_words, mask = set(self.words), set(other.words), self.mask | other.mask
        return words ^ other_words <= mask and not words <= mask

    def has_similar_text(self, other: PageProfile) -> bool:
        mask = self.mask | other.mask
        words, other_words = set(self.words) - mask, set(other.words) - mask
        return len(words & other_words) > len(words | other_words) * _MIN_TITLE_MATCH_SIMILARITY


def group_same_texts(profiles: Sequence[PageProfile]) -> list[list[PageProfile]]:
    """Linear time: only profiles that are equal under the union of all masks are compared."""
    all_masks = frozenset[str]().union(*(profile.mask for profile in profiles))
    buckets: defaultdict[int, list[list[PageProfile]]] = defaultdict(list)
    for profile in profiles:
        groups = buckets[hash(frozenset(profile.words) - all_masks)]
        for group in groups[:_MAX_COMPARISONS]:
            if profile.has_same_text(group[0]):
                group.append(profile)
                break
        else:
            groups.append([profile])
    return [group for groups in buckets.values() for group in groups]


def group_similar_texts(profiles: Iterable[PageProfile]) -> list[list[PageProfile]]:
    """Groups with one title and mostly the same words, such as errors with a stack trace."""
    groups: dict[frozenset[str], list[PageProfile]] = {}
    for profile in profiles:
        group = groups.setdefault(frozenset(split_words(profile.title) - profile.url_words), [])
        if not group or profile.has_similar_text(group[0]):
            group.append(profile)
    return list(groups.values())
