"""Runs a spider under Scrapy, for `sitesift crawl`, `sitesift worker` and `scrapy crawl`."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from scrapy import Spider, signals
lazy from scrapy.crawler import AsyncCrawlerProcess, Crawler
lazy from scrapy.settings import Settings

from crawler.config.options import Options, parse_scrapy_settings
from index_store.errors import SitesiftError
from index_store.utils.allocator import tune_allocator
from index_store.utils.json_log import JsonFormatter
from index_store.utils.subprocesses import prestart_child
lazy from crawler.config.settings_validation import check_header_setting, check_setting_values
lazy from crawler.extensions.session import get_session
lazy from crawler.extract.pool import prestart_extractors
lazy from crawler.spiders.site import SiteSpider


def run_crawl(
    options: Options,
    settings: Settings | None = None,
    spider_class: type[SiteSpider] | None = None,
    **spider_arguments: Any,
) -> int:
    """Returns the exit status."""
    crawler = run_site_spider(options, settings, spider_class, **spider_arguments)
    if session := get_session(crawler):
        return session.exit_status
    return int(bool(crawler.stats.get_value("finish_reason_error")))


def run_site_spider(
    options: Options,
    settings: Settings | None = None,
    spider_class: type[SiteSpider] | None = None,
    **spider_arguments: Any,
) -> Crawler:
    if settings is None:  # a `scrapy` command has imported Scrapy already
        prestart_child("crawler.pipelines.index_process")
        if "redis" not in options:
            prestart_extractors()
    settings = build_settings(options, settings)

    def handle_stop_signals(sender: Crawler) -> None:
        if session := get_session(sender):
            loop = asyncio.get_running_loop()

            def interrupt() -> None:
                session.is_interrupted = True  # at once, as the index writer may block the loop
                if not loop.is_closed():
                    loop.call_soon_threadsafe(session.stop, "shutdown")

            install_signal_handlers(interrupt)

    return run_spider(
        spider_class or SiteSpider,
        settings,
        handle_stop_signals,
        crawl_options=options | {"settings": options.get("settings", [])},
        **spider_arguments,
    )


def build_settings(options: Options, settings: Settings | None = None) -> Settings:
    """`settings` are those of a `scrapy` command, which win over the config file's."""
    gc.disable()  # importing makes many objects and no garbage; run_spider enables it again
    overrides, priority = parse_scrapy_settings(options), "spider"
    check_header_setting(overrides)
    if settings is None:
        settings, priority = Settings(), "cmdline"
        settings.setmodule("crawler.settings", priority="project")
        settings.set("LOG_LEVEL", "WARNING", priority="project")
    with _translate_settings_errors():
        settings.setdict(overrides, priority)
    if options.get("log_json"):
        settings.setdict({"LOG_ROOT_FORMATTER": JsonFormatter, "LOG_COLOR": False}, "cmdline")
    check_setting_values(settings)
    # Otherwise Scrapy builds two debug records for each page, which the handler then discards.
    with _translate_settings_errors():
        levels = {"scrapy": settings["LOG_LEVEL"]} | settings.getdict("LOG_LEVELS")
    settings.set("LOG_LEVELS", levels, settings.getpriority("LOG_LEVELS") or 0)
    return settings


def install_signal_handlers(handler: Callable[[], None]) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: handler())


def run_spider(
    spider_class: type[Spider],
    settings: Settings,
    on_engine_started: Callable[..., None] | None = None,
    **arguments: Any,
) -> Crawler:
    # Crawler's only INFO message lists the overridden settings, which may hold a password.
    logging.getLogger("scrapy.crawler").addFilter(
        lambda record: record.funcName != "_apply_settings" or record.levelno != logging.INFO
    )
    with _translate_settings_errors():
        process = AsyncCrawlerProcess(settings)
        crawler = process.create_crawler(spider_class)
    if on_engine_started:
        crawler.signals.connect(on_engine_started, signals.engine_started)
    crawler.signals.connect(_enable_garbage_collection, signals.spider_opened)
    crawl = process.crawl(crawler, **arguments)
    tune_allocator()
    process.start(install_signal_handlers=False)
    if crawl.done() and not crawl.cancelled() and (error := crawl.exception()):
        if isinstance(error, SitesiftError):
            raise error
        raise SitesiftError(f"Scrapy could not start: {error}. Check your -s options.")
    return crawler


def _enable_garbage_collection() -> None:
    gc.freeze()
    gc.enable()


@contextmanager
def _translate_settings_errors() -> Iterator[None]:
    try:
        yield
    except SitesiftError:
        raise
    except (ValueError, TypeError, ImportError, NameError, OSError) as error:
        raise SitesiftError(f"Scrapy rejects a setting: {error}. Check your -s options.") from None
