"""The result types of the Python API. Each is also its JSON representation."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType


class PageSummary(Struct):
    id: int
    url: str
    title: str
    depth: int | None


class PageInfo(Struct):
    id: int
    url: str
    title: str
    description: str
    meta_keywords: str
    content_type: str
    language: str | None
    size: int
    last_modified: str
    indexed_at: str
    depth: int | None
    parents: list[str]
    children: list[str]
    words: dict[str, int]
    """Each stem of the body and its frequency, the most frequent first, without stop words."""


class Link(Struct):
    id: int
    url: str


class LinkSummary(Struct, frozen=True):
    """A page's link counts, and the first few links of each kind."""

    parent_count: int
    parents: tuple[str, ...]
    child_count: int
    children: tuple[str, ...]


class Posting(Struct):
    url: str
    frequency: int
    positions: list[int]
    title_frequency: int
    title_positions: list[int]


class WordCount(Struct):
    word: str
    pages: int


class UrlDiagnosis(Struct):
    url: str
    outcome: str
    reason: str
    linked_from: list[str]
    advice: str = ""
    target: str | None = None
    """The redirect target, or the original if this URL is a duplicate."""


class BrokenLink(Struct):
    url: str
    reason: str
    linked_from: list[str]


class CrawlInfo(Struct):
    state: str
    """running, interrupted, finished or failed."""
    started_at: str
    updated_at: str
    seconds: float
    progress: dict[str, Any]


class HeldBackSite(Struct):
    """A site whose pages keep their old text, because their new responses are in doubt."""

    origin: str
    page_count: int
    code: str
    cause: str
    remedy: str


class MemberStatus(Struct):
    """One of several indexes that are searched as one."""

    name: str
    pages: int
    crawl: CrawlInfo | None


class IndexStatus(Struct):
    pages: int
    words: int
    pending: int
    running: bool
    bytes: int
    seeds: list[str]
    outcomes: dict[str, int]
    crawl: CrawlInfo | None
    """The running or last crawl."""
    workers: list[dict[str, Any]]
    stats: dict[str, Any]
    """That crawl's Scrapy stats."""
    unsearchable: int = 0
    """The number of pages that are stored but in no segment yet. They count as pending."""
    advice: str = ""
    """How to make searches reflect what is stored. Empty if they do."""
    held_back_sites: list[HeldBackSite] = []
    indexes: list[MemberStatus] = []
    """Empty unless there are several."""


# `Hit.to_dict` and `Results.to_dict` take their keys from these, and OpenAPI its schemas.


class SectionJson(Struct):
    title: str
    url: str


class ContributionJson(Struct):
    signal: str
    words: str
    score: float


class HitJson(Struct):
    """`marks` are the matched words' starts and ends in `snippet`, counted in code points."""

    id: int
    url: str
    title: str
    short_title: str
    score: float
    snippet: str
    marks: list[tuple[int, int]]
    section: SectionJson | None
    alternates: list[str]
    pinned: bool
    index: str | None
    last_modified: str
    type: str
    size: int | UnsetType = UNSET
    keywords: list[tuple[str, int]] | UnsetType = UNSET
    parents: list[str] | UnsetType = UNSET
    children: list[str] | UnsetType = UNSET
    explain: list[ContributionJson] | UnsetType = UNSET


class ResultsJson(Struct):
    query: str
    total: int
    corrected: str | None
    suggestion: str | None
    took_ms: float
    hits: list[HitJson]
