from scrapy.commands import crawl

from crawler.commands import SiteSpiderCommandMixin


class Command(SiteSpiderCommandMixin, crawl.Command):  # type: ignore[misc]
    pass
