"""The components that SiteSpider and a worker add to the project's settings."""

from typing import Any

from scrapy.settings import BaseSettings

from crawler import settings as project_settings
from crawler.config.components import UserComponents, add_components

MAX_MASTER_REQUESTS = 2048
"""The most requests that a master has in flight, which bounds Redis's memory."""
SCHEDULER = "crawler.scheduler.FrontierScheduler"
DOWNLOADER = "crawler.handlers.downloader.TrackingDownloader"

_BUILT_IN = "scrapy.downloadermiddlewares"
_CREDENTIALS = "crawler.middlewares.credentials.CredentialsMiddleware"
_FETCH_MIDDLEWARES = {
    "crawler.middlewares.extraction.ExtractionMiddleware": 60,
    f"{_BUILT_IN}.redirect.MetaRefreshMiddleware": None,  # extraction reads meta refreshes
    f"{_BUILT_IN}.redirect.RedirectMiddleware": None,
    "crawler.middlewares.redirect.QuietRedirectMiddleware": 600,
    _CREDENTIALS: 940,  # inside the HTTP cache, which would store its headers
}
_FRONTIER_COMPONENTS: dict[str, dict[str, Any]] = {
    "DOWNLOAD_HANDLERS_BY_NAME": {
        "directory": "crawler.handlers.directory.DirectoryDownloadHandler"
    },
    "DOWNLOADER_MIDDLEWARES": {"crawler.middlewares.backoff.BackoffMiddleware": 950},
    "SPIDER_MIDDLEWARES": {
        # The frontier knows its seeds.
        "scrapy.spidermiddlewares.start.StartSpiderMiddleware": None,
        # Outermost, so that the user's middlewares also see the links that it defers.
        "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
        "crawler.middlewares.depth.ShortestPathDepthMiddleware": 10,
        "crawler.middlewares.spider_errors.CloseSpiderMiddleware": 990,
    },
    "EXTENSIONS": {
        "crawler.extensions.session.CrawlSession": 0,
        # It exports the searchable pages, unchanged ones too.
        "scrapy.extensions.feedexport.FeedExporter": None,
        "crawler.extensions.feeds.CatalogFeedExporter": 0,
    },
}
# The frontier's scope does their job, unless the user's code makes requests of its own.
_IDLE_COMPONENTS = {
    "DOWNLOADER_MIDDLEWARES": [
        f"{_BUILT_IN}.offsite.OffsiteMiddleware",
        f"{_BUILT_IN}.uriuserinfo.UriUserInfoMiddleware",
    ],
    "SPIDER_MIDDLEWARES": [
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware",
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware",
    ],
}
_HTTP_AUTH = f"{_BUILT_IN}.httpauth.HttpAuthMiddleware"
# Workers run these, so that no credential passes through Redis.
_WORKER_MIDDLEWARES = [
    _HTTP_AUTH,
    _CREDENTIALS,
    "crawler.middlewares.login.LoginMiddleware",
    "crawler.middlewares.proxy.ProxyMiddleware",
    "crawler.middlewares.compression.CompressionMiddleware",
]


def apply_project_defaults(settings: BaseSettings) -> None:
    """For a SiteSpider in another project, whose own settings win."""
    for name, value in vars(project_settings).items():
        if name.isupper() and (settings.getpriority(name) or 0) == 0:
            settings.set(name, value, "addon")
    for name in ("ITEM_PIPELINES", "DOWNLOAD_HANDLERS", "DOWNLOADER_MIDDLEWARES"):
        add_components(settings, name, getattr(project_settings, name))


def add_fetch_components(settings: BaseSettings) -> None:
    # Which page links to a URL first depends on timing, and a private URL would leak.
    settings.set("REFERER_ENABLED", False, "addon")
    add_components(settings, "DOWNLOADER_MIDDLEWARES", _FETCH_MIDDLEWARES)


def add_frontier_components(settings: BaseSettings, user: UserComponents, is_master: bool) -> None:
    defaults = {
        "SCHEDULER": SCHEDULER,
        "DOWNLOADER": DOWNLOADER,
        "DUPEFILTER_CLASS": "crawler.dupefilters.LinkDupeFilter",
        "RESPONSE_MAX_ACTIVE_SIZE": 0,  # the extractors' backlog bounds memory
    }
    settings.setdict(defaults, "addon")
    if is_master:
        settings.set("CONCURRENT_REQUESTS", MAX_MASTER_REQUESTS, "spider")
        handler = {"cluster": "crawler.handlers.cluster.ClusterDownloadHandler"}
        add_components(settings, "DOWNLOAD_HANDLERS_BY_NAME", handler)
        name = "DOWNLOADER_MIDDLEWARES"
        middlewares = settings.getdict(name) | dict.fromkeys(_WORKER_MIDDLEWARES)
        settings.set(name, middlewares, settings.getpriority(name) or 0)
    add_fetch_components(settings)
    for name, components in _FRONTIER_COMPONENTS.items():
        add_components(settings, name, components)
    if not user.reads_responses:
        for name, paths in _IDLE_COMPONENTS.items():
            add_components(settings, name, dict.fromkeys(paths))
        if not settings["HTTPAUTH_USER"] and not settings["HTTPAUTH_PASS"]:
            add_components(settings, "DOWNLOADER_MIDDLEWARES", {_HTTP_AUTH: None})
