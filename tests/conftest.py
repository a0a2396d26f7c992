import os

import pytest
from hypothesis import settings
from support.command import Sitesift
from support.site import Site

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command compiles its source again
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Each starts a crawl, a command or a server in processes of its own.
_SLOW_FIXTURES = {
    *("sitesift", "make_crawl_fixture", "crawled", "crawled_site"),
    *("redis", "opensearch_url", "browser", "splash"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES.intersection(item.fixturenames) and not item.get_closest_marker("smoke"):
            item.add_marker("slow")


@pytest.fixture
def serve():
    """Starts sites: `serve({"/": make_page("Home")})`."""
    sites = []

    def start(pages=None, **options):
        sites.append(Site(pages, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def sitesift(tmp_path):
    command = Sitesift(tmp_path)
    yield command
    command.close()
