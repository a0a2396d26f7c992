"""`sitesift worker`, from its options to its exit status."""

from contextlib import ExitStack, closing

lazy from scrapy.crawler import Crawler

from crawler.cli import runner
from crawler.cluster.connection import require_redis
from crawler.cluster.spool import DEFAULT_SPOOL, Spool
from crawler.config.client_config import ClientConfig, check_ca_bundle
from crawler.config.credentials import Credentials
from crawler.config.options import Options
from crawler.extensions.console import Console
from crawler.extract.pool import ExtractorPool
from crawler.render.selection import configure_renderer, find_available_renderer
from crawler.utils.resources import resources_exhausted
from index_store.errors import SitesiftError, UsageError
from index_store.utils.formatting import format_count
lazy from crawler.cluster.worker import DEFAULT_BATCH, Worker
lazy from crawler.cluster.worker_spider import WorkerContext, WorkerSpider
lazy from crawler.config.settings_validation import check_cookie_settings
lazy from crawler.extensions.metrics import Metrics


def run_worker(options: Options) -> int:
    if "redis" not in options:
        raise UsageError("A worker needs its cluster: sitesift worker --redis redis://host:6379/0")
    require_redis(options["redis"], must_respond=False)
    settings = runner.build_settings(options)
    check_cookie_settings(settings, options)
    console = Console(options.get("log_json", False))
    if ca_bundle := options.get("ca_bundle"):
        check_ca_bundle(ca_bundle)
    credentials, renderer = Credentials(options, []), find_available_renderer(settings)
    spool = Spool(options.get("spool", DEFAULT_SPOOL))
    batch_size = options.get("batch", DEFAULT_BATCH)
    worker = Worker(options["redis"], batch_size, spool, console.log_message)
    with ExitStack() as resources:
        metrics = None
        if "metrics_port" in options:
            metrics = resources.enter_context(closing(Metrics(options)))

        def fail_worker(error: Exception) -> None:
            worker.error = worker.error or error
            context.interrupt()

        def connect_signals(sender: Crawler) -> None:
            sender.signals.connect(fail_worker, resources_exhausted)

        def report_progress() -> None:
            try:
                pool.check_health()
            except SitesiftError as error:
                fail_worker(error)
            if metrics:
                counts, queued_count = worker.outcome_counts, len(worker.leased_ids)
                metrics.update_fetch_metrics(
                    counts.total(), worker.fetched_bytes, counts, queued_count
                )

        context = WorkerContext(worker, ca_bundle and str(ca_bundle), report_progress)
        runner.install_signal_handlers(context.interrupt)
        pool = resources.enter_context(closing(ExtractorPool()))
        settings.set("RESPONSE_MAX_ACTIVE_SIZE", 0)  # --batch bounds memory
        configure_renderer(renderer, settings)
        runner.run_spider(
            WorkerSpider,
            settings,
            connect_signals,
            context=context,
            client=ClientConfig(credentials, renderer, pool),
        )
    if error := worker.error or context.error:
        raise error
    prefix = "Stopped" if context.is_interrupted else "The crawl has ended"
    console.log_message(f"{prefix}, after {format_count(worker.outcome_counts.total(), 'URL')}.")
    return 130 if context.is_interrupted else 0
