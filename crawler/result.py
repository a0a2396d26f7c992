"""The result of `crawl_site`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class CrawlResult:
    """The summary that `sitesift crawl` prints."""

    index: Path
    """The absolute path of the index directory."""
    page_count: int
    """The number of searchable pages in the index."""
    new_count: int
    changed_count: int
    unchanged_count: int
    skipped_count: int
    """The number of pages that `trust_lastmod` did not request. They count as unchanged too."""
    removed_count: int
    failed_count: int
    outcome_counts: dict[str, int]
    """The number of URLs in the index with each outcome, such as "duplicate" or "too-deep"."""
    warnings: list[str]
    elapsed_seconds: float
    is_complete: bool
    """False if a Scrapy setting such as CLOSESPIDER_TIMEOUT stopped the crawl."""
