"""Reconciles a crawl's options with the Scrapy settings that have the same meaning."""

from collections.abc import Callable
from pathlib import Path

from scrapy.settings import BaseSettings

from crawler.config.client_config import check_ca_bundle, check_contact
from crawler.config.crawl_plan import SeedOptions
from crawler.config.options import Options, validate_options
from crawler.config.settings_validation import list_worker_settings
from index_store.store.paths import DEFAULT_INDEX


def get_index_directory(options: Options, settings: BaseSettings) -> Path:
    if directory := settings.get("INDEX_DIR"):
        options = validate_options({"index": directory})
    return Path(options.get("index", DEFAULT_INDEX))


def apply_depth_limit(options: Options, settings: BaseSettings) -> Options:
    depth = settings.getint("DEPTH_LIMIT")
    return options | {"depth": depth} if depth else options


def apply_seed_options(seed_options: list[SeedOptions], settings: BaseSettings) -> None:
    for options in seed_options:
        if options.ca_bundle:
            check_ca_bundle(options.ca_bundle)
        if options.contact:
            check_contact(options.contact)
    depths = [options.depth for options in seed_options]
    max_depth = 0 if None in depths else max(filter(None, depths), default=0)
    settings.set("DEPTH_LIMIT", max_depth, "spider")


def get_slot_limits(settings: BaseSettings) -> dict[str, tuple[int, float]]:
    """Each DOWNLOAD_SLOTS host's concurrency and minimum delay. The key "" has the defaults."""
    limits = {}
    for host, slot in {"": {}, **settings.getdict("DOWNLOAD_SLOTS")}.items():
        concurrency = int(
            slot.get("concurrency", settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN"))
        )
        delay = slot.get("delay", settings.getfloat("DOWNLOAD_DELAY"))
        jitter = slot.get("jitter", settings.getfloat("DOWNLOAD_DELAY_JITTER"))
        concurrency = min(concurrency, settings.getint("CONCURRENT_REQUESTS") or concurrency)
        limits[host] = max(concurrency, 1), delay * max(1 - jitter, 0)
    return limits


def warn_of_worker_settings(settings: BaseSettings, log_message: Callable[[str], None]) -> None:
    if names := list_worker_settings(settings):
        log_message(f"Workers do the downloading, so give each of them {', '.join(names)} too.")
