from scrapy.commands import runspider

from crawler.commands import SiteSpiderCommandMixin


class Command(SiteSpiderCommandMixin, runspider.Command):  # type: ignore[misc]
    pass
