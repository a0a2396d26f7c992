"""The input and output of a renderer, and what both renderers share."""

from pathlib import Path
from typing import NamedTuple

from scrapy.crawler import Crawler

from crawler.extract.page import PageRejectedError
from crawler.fetch.types import FetchContext
from index_store.catalog.outcomes import Outcome, ReasonCode

READY_SCRIPT = Path(__file__).with_name("ready.js").read_text()
POLL_SECONDS = 0.04
SELECTOR_TIMEOUT = 15
"""After this many seconds, a page where --wait-for never matches is taken as it is."""
MAX_CONCURRENT_PAGES = 4
RENDERED_URL = "sitesift_rendered_url"
"""A key of a subresource's Request.meta: the URL of the page that loads it."""


class RenderJob(NamedTuple):
    url: str
    html: str
    context: FetchContext
    user_agent: str


class RenderedPage(NamedTuple):
    url: str
    html: str = ""
    redirect_url: str | None = None
    """Where a script tried to navigate. The frontier checks it like any redirect."""


def get_render_timeout(crawler: Crawler) -> float:
    return crawler.settings.getfloat("RENDER_TIMEOUT")


def make_render_error(message: str) -> PageRejectedError:
    return PageRejectedError(Outcome.FAILED, message, ReasonCode.RENDERING)


def make_timeout_error(crawler: Crawler) -> PageRejectedError:
    timeout = get_render_timeout(crawler)
    return make_render_error(f"rendering it took over {timeout:g} s; -s RENDER_TIMEOUT allows more")
