"""The Scrapy project: it turns sites into pages of the catalog."""

import index_store  # noqa: F401 (it checks the platform)
lazy from crawler.api import crawl_site
lazy from crawler.result import CrawlResult

__all__ = ["CrawlResult", "crawl_site"]
