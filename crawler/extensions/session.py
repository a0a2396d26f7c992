"""One run of a crawl: the index's lock, the frontier, periodic commits and the exit status."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, Self

import msgspec
from scrapy import signals
from scrapy.crawler import Crawler

from crawler.config import session_settings
from crawler.config.client_config import CLIENT_CONFIG, ClientConfig
from crawler.config.components import UserComponents
from crawler.config.crawl_plan import SeedGroup, plan_crawl
from crawler.config.credentials import Credentials
from crawler.config.options import Options
from crawler.config.seeds import parse_seeds
from crawler.extensions.console import Console
from crawler.extensions.progress import ProgressReporter
from crawler.extensions.summary import CrawlSummary
from crawler.extract.pool import ExtractorPool
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.fetch_queue import RecrawlPolicy
from crawler.frontier.frontier import Frontier
from crawler.frontier.host_queues import HostQueues, PolitenessPolicy
from crawler.frontier.scope import UrlPolicy
from crawler.frontier.spill import SpillingSet
from crawler.items import IndexableItem
from crawler.render.selection import configure_renderer, select_renderer
from crawler.result import CrawlResult
from index_store import urls
from index_store.admin.settings import update_settings
from index_store.catalog.writer import CatalogWriter
from index_store.errors import SitesiftError, UsageError
from index_store.store.io_errors import translate_error, translate_write_errors
from index_store.store.paths import CATALOG
lazy from crawler.cluster.connection import require_redis

COMMIT_SECONDS = 0.5
SESSION_CONFIG = "SITESIFT_SESSION_CONFIG"
"""The setting through which SiteSpider passes its SessionConfig."""
commit_due = object()
"""A signal, sent before each commit, for results that are not yet reported."""

logger = logging.getLogger(__name__)


class SessionConfig(NamedTuple):
    options: Options
    user_components: UserComponents


def get_session(crawler: Crawler) -> CrawlSession | None:
    """None unless the spider is a SiteSpider with a frontier."""
    return crawler.get_extension(CrawlSession)


class CrawlSession:
    def __init__(self, crawler: Crawler) -> None:
        options, self.user_components = crawler.settings[SESSION_CONFIG]
        self.options: Options = session_settings.apply_depth_limit(options, crawler.settings)
        self.console = Console(options.get("log_json", False))
        self.log_message = self.console.log_message
        self.is_master = "redis" in options
        self.is_interrupted = self.is_stopping = False
        self.error: Exception | None = None
        self.exit_status = 1
        self.workers: list[dict[str, Any]] = []
        self._crawler = crawler
        self._directory = session_settings.get_index_directory(options, crawler.settings)
        self._state = "running"
        with ExitStack() as resources, translate_write_errors(self._directory):
            self._open_index(resources)
            self._resources = resources.pop_all()
        crawler.signals.connect(self._commit_periodically, signals.engine_started)
        crawler.signals.connect(self._close, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _open_index(self, resources: ExitStack) -> None:
        options, directory = self.options, self._directory
        seed_inputs = parse_seeds(options)
        if not seed_inputs and not (directory / CATALOG).exists():
            raise UsageError(
                f"There is nothing to crawl: no URL was given, and {directory} holds no index. "
                "Type: sitesift crawl URL"
            )
        credentials = Credentials(options, seed_inputs)
        self._confirmed_origins = {
            site if site == "file://" else urls.get_origin(urls.parse_user_url(site))
            for site in options.get("allow_removals_on", ())
        }
        is_new = not directory.exists()
        catalog = resources.enter_context(closing(CatalogWriter(directory, "sitesift crawl")))
        self.catalog = catalog
        # A rejected option leaves no empty index behind.
        rollback = resources.enter_context(ExitStack())
        if is_new and catalog.is_empty:
            rollback.callback(shutil.rmtree, directory, ignore_errors=True)
        update_settings(catalog, options)
        fingerprint = self.user_components.fingerprint
        groups = plan_crawl(
            catalog, seed_inputs, options, credentials, self.log_message, fingerprint
        )
        self.seeds = [seed for group in groups for seed in group.seeds]
        self._configure_client(groups, credentials, resources)
        self._progress = ProgressReporter(options, self.console, resources)
        allow_removals = options.get("allow_removals", bool(self._confirmed_origins))
        self._summary = CrawlSummary(catalog, self.console, self.seeds, allow_removals)
        self._create_frontier(groups, resources)
        rollback.pop_all()
        catalog.commit()

    def _configure_client(
        self, groups: list[SeedGroup], credentials: Credentials, resources: ExitStack
    ) -> None:
        settings, seed_options = self._crawler.settings, [group.options for group in groups]
        renderer = select_renderer(seed_options, settings, is_master=self.is_master)
        configure_renderer(renderer, settings)
        session_settings.apply_seed_options(seed_options, settings)
        self.extractor_pool = None
        if self.is_master:
            require_redis(self.options["redis"])
            session_settings.warn_of_worker_settings(settings, self.log_message)
        else:
            pool = ExtractorPool(batch_results=renderer is None)
            self.extractor_pool = resources.enter_context(closing(pool))
        settings.set(CLIENT_CONFIG, ClientConfig(credentials, renderer, self.extractor_pool))

    def _create_frontier(self, groups: list[SeedGroup], resources: ExitStack) -> None:
        settings, options = self._crawler.settings, self.options
        policies = {
            host: PolitenessPolicy(*limits, self.is_master)
            for host, limits in session_settings.get_slot_limits(settings).items()
        }
        self.host_queues = HostQueues(policies.pop(""), policies)
        recrawl_policy = RecrawlPolicy(
            options.get("max_age"),
            options.get("retry_failed", False),
            options.get("trust_lastmod", False),
        )
        url_policy = UrlPolicy(
            settings.getint("URLLENGTH_LIMIT"),
            settings.getint("REDIRECT_MAX_TIMES"),
            self.user_components.has_spider_filter,
        )
        self.crawl_id = self._start_or_resume(groups, recrawl_policy)
        crawldb = resources.enter_context(closing(CrawlDb(self.catalog, self.crawl_id)))
        self.spill_store = crawldb.spill_store
        self.item_ids = SpillingSet[int](self.spill_store)
        self.frontier = Frontier(
            crawldb, groups, self.host_queues, self.log_message, recrawl_policy, url_policy
        )

    def _start_or_resume(self, groups: list[SeedGroup], recrawl_policy: RecrawlPolicy) -> int:
        # Stored results stay valid under other limits, but not under other extraction options.
        fetch_options = [
            ([seed.url for seed in seeds], options.extraction_options, options.ignore_robots)
            for seeds, options, *_ in groups
        ]
        due_options = recrawl_policy.max_age, recrawl_policy.retry_failed
        plan = msgspec.json.encode([fetch_options, due_options]).decode()
        plan += self.user_components.fingerprint.hex()
        last = self.catalog.get_last_crawl()
        if last and last.state in ("running", "interrupted") and last.plan == plan:
            self.log_message("Resuming the crawl that was stopped.")
            self._progress.resume_from(last.progress)
            self.catalog.update_crawl(last.id, "running", last.progress, last.stats)
            return last.id
        return self.catalog.start_crawl(plan)

    # While the engine runs

    def run_write_step(self, step: Callable[..., object], *arguments: object) -> None:
        """After a step fails, nothing more is written or committed."""
        if self.error is None and self._state == "running":
            try:
                step(*arguments)
            except Exception as error:
                self.fail(translate_error(self._directory, error))

    def add_item(self, item: IndexableItem) -> None:
        """Index an item that is not the page of a frontier request."""

        def store_item() -> None:
            if url_id := self.frontier.add_item(item.url, item.to_page(), item.extra_fields):
                self.item_ids.add(url_id)

        self.run_write_step(store_item)

    def wake_engine(self) -> None:
        """Have the engine call the scheduler now. It has no public method for this."""
        if slot := self._crawler.engine._slot:
            slot.nextcall.schedule()

    def fail(self, error: Exception) -> None:
        self.error = self.error or error
        self.stop("failed")

    def stop(self, reason: str) -> None:
        if not self.is_stopping:
            self.is_stopping = True
            closing_spider = self._crawler.engine.close_spider_async(reason=reason, mode="fast")
            self._close_task = asyncio.ensure_future(closing_spider)

    def _commit_periodically(self) -> None:
        if not self.is_stopping:
            self._crawler.signals.send_catch_log(commit_due)
            self.run_write_step(self._commit)
            self.wake_engine()
            asyncio.get_running_loop().call_later(COMMIT_SECONDS, self._commit_periodically)

    def _commit(self) -> None:
        self.frontier.publish_prefetched()
        self._save_state("running")

    def _save_state(self, state: str) -> None:
        stats, frontier_progress = self._crawler.stats, self.frontier.get_progress()
        for outcome, count in self.catalog.get_outcome_counts().items():
            stats.set_value(f"sitesift/outcome/{outcome}", count)
        for change, count in frontier_progress.change_counts.items():
            stats.set_value(f"sitesift/pages/{change}", count)
        progress = self._progress.update(frontier_progress, self.catalog)
        progress["workers"] = self.workers
        self.catalog.update_crawl(self.crawl_id, state, progress, stats.get_stats())
        self.catalog.commit()

    # The end

    def finish_crawl(self, finish_index: Callable[[bool], bool]) -> None:
        """`finish_index(is_complete)` makes every commit searchable, or returns False."""
        self.is_stopping = True
        self._crawler.signals.send_catch_log(commit_due)
        self.run_write_step(self._finish_crawl, finish_index)

    def _finish_crawl(self, finish_index: Callable[[bool], bool]) -> None:
        if self.extractor_pool:
            self.extractor_pool.close()  # the index writer is about to need their memory
        report = None
        if self.frontier.is_done:
            report = self.frontier.finish(self._is_confirmed)
            self._summary.record_alerts(report.alerts)
        self._commit()
        self.console.show_progress("Finishing the index…")
        state = "interrupted"
        if finish_index(report is not None) and report:
            changes = self.frontier.get_progress().change_counts
            self._summary.evaluate_crawl(report, changes, self.host_queues.list_disabled_hosts())
            self.catalog.purge()
            state = "failed" if self._summary.failure or report.alerts else "finished"
            if self._summary.failure and not report.indexed_count:
                # A mistyped URL must not come back at each refresh.
                for seed in filter(lambda seed: seed.is_new, self.seeds):
                    self.catalog.delete_seed(seed.source)
        self._save_state(state)
        self._state = state

    def get_result(self) -> CrawlResult:
        """Call it after the engine has stopped. Raises SitesiftError unless `exit_status` is 0."""
        if isinstance(self.error, SitesiftError):
            raise self.error
        if self.error:
            raise SitesiftError(f"The crawl failed: {self.error!r}")
        if errors := self._summary.list_errors():
            raise SitesiftError(" ".join(errors))
        if self.exit_status:
            reason = self._crawler.stats.get_value("finish_reason")
            raise SitesiftError(f"The crawl stopped ({reason}). To resume it, run it again.")
        changes = self.frontier.get_progress().change_counts
        return self._summary.build_result(changes, is_complete=self._state == "finished")

    def _is_confirmed(self, origin: str) -> bool:
        return self.options.get("allow_removals", False) or origin in self._confirmed_origins

    def _close(self) -> None:
        stats = self._crawler.stats
        with self._resources:
            if self._state != "running":
                try:
                    self._save_state(self._state)  # with the stats that Scrapy adds as it closes
                except Exception as error:
                    self.error = translate_error(self._directory, error)
            self.console.show_progress("")
        if isinstance(self.error, SitesiftError):
            self.log_message(f"sitesift: {self.error}", "error")
        elif self.error:
            logger.error("The crawl failed", exc_info=self.error)
        elif self._state in ("finished", "failed"):
            self.exit_status = self._summary.print_result()
        else:
            reason = stats.get_value("finish_reason")
            self._summary.print_interruption(None if self.is_interrupted else reason)
            is_error = reason == "memusage_exceeded" or stats.get_value("finish_reason_error")
            self.exit_status = 130 if self.is_interrupted else int(bool(is_error))
        if self.exit_status:
            stats.set_value("finish_reason_error", True)  # Scrapy's own commands then exit 1
