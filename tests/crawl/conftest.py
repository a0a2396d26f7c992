from contextlib import ExitStack, closing

import pytest
from support.crawling import Crawler
from support.site import Site


@pytest.fixture
def sitesift(tmp_path):
    with closing(Crawler(tmp_path)) as crawler:
        yield crawler


@pytest.fixture(scope="module")
def make_crawl_fixture(tmp_path_factory):
    """Return a factory of (site, crawler) pairs that the tests of a module share."""
    with ExitStack() as stack:
        yield lambda pages: (
            stack.enter_context(closing(Site(pages))),
            stack.enter_context(closing(Crawler(tmp_path_factory.mktemp("crawl")))),
        )
