"""Choosing the downloader slot of a request."""

from typing import Any

from scrapy.crawler import Crawler

from index_store import urls


def select_host_slot(crawler: Crawler, url: str) -> str:
    """Each port has its own slot, unless DOWNLOAD_SLOTS names the host."""
    hostname = urls.get_hostname(url)
    is_configured = hostname in crawler.engine.downloader.per_slot_settings
    return hostname if is_configured else urls.get_authority(url)


def make_undelayed_slot_meta(crawler: Crawler, key: str, concurrency: int) -> dict[str, Any]:
    """The `meta` for a request that is no page fetch, and so is exempt from DOWNLOAD_DELAY."""
    slot_settings = crawler.engine.downloader.per_slot_settings
    slot_settings.setdefault(key, {"concurrency": concurrency, "delay": 0})
    return {
        "download_slot": key,
        "autothrottle_dont_adjust_delay": True,
        "dont_obey_robotstxt": True,
        "dont_retry": True,
    }
