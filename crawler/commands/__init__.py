"""Scrapy's commands that run a spider, with the errors, signals and exit status of `sitesift`."""

import argparse
from collections import defaultdict

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from crawler.cli.runner import run_crawl
from crawler.config.options import OPTIONS
from crawler.spiders.site import SiteSpider
from index_store.cli.main import run_with_error_handling
from index_store.errors import UsageError, suggest


class SiteSpiderCommandMixin:
    requires_crawler_process = False
    settings: Settings
    exitcode: int

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        self._argument_pairs = [pair.partition("=") for pair in opts.spargs]
        super().process_options(args, opts)  # type: ignore[misc]

    def _run_crawler(self, spidercls: type[Spider] | str, opts: argparse.Namespace) -> None:
        self.exitcode = run_with_error_handling(lambda: self._run_spider(spidercls, opts))

    def _run_spider(self, spider: type[Spider] | str, opts: argparse.Namespace) -> int:
        spider_class = self._load_spider(spider) if isinstance(spider, str) else spider
        if not issubclass(spider_class, SiteSpider):
            self.crawler_process = AsyncCrawlerProcess(self.settings)
            super()._run_crawler(spider_class, opts)  # type: ignore[misc]
            return self.exitcode
        # Scrapy keeps only the last of a repeated -a.
        repeated: defaultdict[str, list[str]] = defaultdict(list)
        for name, _, value in self._argument_pairs:
            if (option := OPTIONS.get(name.replace("-", "_"))) and option.is_repeatable:
                repeated[name].append(value)
        options, own_arguments = spider_class.parse_arguments(opts.spargs | repeated)
        return run_crawl(options, self.settings, spider_class, **own_arguments)

    def _load_spider(self, name: str) -> type[Spider]:
        loader = get_spider_loader(self.settings)
        if name not in loader.list():
            raise UsageError(f"There is no spider {name!r}. {suggest(name, loader.list())}")
        return loader.load(name)
