"""Scrapy's settings for this project. `-s NAME=VALUE` overrides any of them.

They apply to every spider. SiteSpider adds the frontier's components, in config/site_settings.py.
"""

import os

from crawler import limits
from index_store.version import VERSION

# Otherwise the first cookie makes tldextract download the Public Suffix List.
os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")

BOT_NAME = "sitesift"
SPIDER_MODULES = ["crawler.spiders"]
NEWSPIDER_MODULE = "crawler.spiders"
COMMANDS_MODULE = "crawler.commands"
# `-s ITEM_PIPELINES=…` replaces a dict, so the add-on merges the components below back in.
ADDONS = {"crawler.addon.SitesiftAddon": 0}

LOG_LEVEL = "INFO"
LOG_VERSIONS: list[str] = []
DEFAULT_DROPITEM_LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = False  # a crawl opens no port
REMOTE_CONTROL_ENABLED = False
WARN_ON_GENERATOR_RETURN_VALUE = False
FEED_MODE = "append"

USER_AGENT = f"sitesift/{VERSION}"
DEFAULT_REQUEST_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
ROBOTSTXT_OBEY = True
ROBOTSTXT_USER_AGENT = "sitesift"
ROBOTSTXT_PARSER = "crawler.middlewares.robots.ExactAgentParser"

CONCURRENT_REQUESTS = 256
CONCURRENT_REQUESTS_PER_DOMAIN = 8
CONNECTION_KEEPALIVE_TIMEOUT = 15
DOWNLOAD_DELAY_JITTER = 0
DOWNLOAD_TIMEOUT = 20
DOWNLOAD_MAXSIZE = limits.MAX_PAGE_BYTES
DOWNLOAD_WARNSIZE = 0
DOWNLOAD_VERIFY_CERTIFICATES = True
COMPRESSION_MAX_ENCODINGS = 3
REDIRECT_MAX_TIMES = limits.MAX_REDIRECTS
URLLENGTH_LIMIT = limits.MAX_URL_LENGTH
RETRY_HTTP_CODES = [408, 425, 429, *range(500, 600)]
RETRY_GIVE_UP_LOG_LEVEL = "INFO"
DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS = True  # so that a corrupt gzip body is retried

INDEX_DIR = None  # the default is ./site-index
RENDER_TIMEOUT = limits.MAX_RENDER_SECONDS
WORKER_SILENCE = 30  # seconds without a heartbeat, after which a worker's URLs are reassigned

DOWNLOAD_HANDLERS = {
    "http": "crawler.handlers.http.HttpDownloadHandler",
    "https": "crawler.handlers.http.HttpDownloadHandler",
}
DOWNLOADER_MIDDLEWARES = {
    # --login. Outside extraction, so that it sees what a page says
    "crawler.middlewares.login.LoginMiddleware": 55,
    # RFC 9309's status rules, and Crawl-delay
    "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": None,
    "crawler.middlewares.robots.RobotsMiddleware": 100,
    # Retry-After
    "scrapy.downloadermiddlewares.retry.RetryMiddleware": None,
    "crawler.middlewares.retry.RetryAfterMiddleware": 550,
    # Rejects a truncated body, and gives a reason for one that decompresses past the size limit
    "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": None,
    "crawler.middlewares.compression.CompressionMiddleware": 590,
    # A jar for each origin, which only the user, the login and the seed fill
    "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": None,
    "crawler.middlewares.cookies.OriginCookiesMiddleware": 700,
    # ALL_PROXY
    "scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware": None,
    "crawler.middlewares.proxy.ProxyMiddleware": 750,
    # Innermost, so that it sees an exception before it counts against the host
    "crawler.middlewares.resources.ResourceExhaustionMiddleware": 990,
}
ITEM_PIPELINES = {
    "crawler.pipelines.normalize.NormalizePipeline": 100,
    "crawler.pipelines.whoosh.WhooshPipeline": 900,
}
