"""With a correct sitemap, `--trust-lastmod` gives the pages of a plain refresh."""

import random

import pytest
from support.simulation import (
    ORIGIN,
    make_random_options,
    make_random_site,
    simulate_crawl,
)

from crawler.extract.page import Page
from crawler.fetch.types import FetchResult
from crawler.frontier import spill
from index_store.document import Document


def make_versions(rng):
    """Return three versions of a random site. Each has a sitemap of most of its paths."""
    graph, versions = make_random_site(rng), []
    lastmods = dict.fromkeys(graph, "2020-01-01")
    for year in (2021, 2022, 2023):
        listed = {ORIGIN + path: lastmods[path] for path in graph if rng.random() < 0.9}
        page = Page(Document(), list(listed), "", len(listed))
        sitemap = FetchResult(200, page=page, lastmods=list(listed.items()))
        versions.append(graph | {"/sitemap.xml": sitemap})
        for path in [*rng.sample(list(graph)[1:], 3), f"/new{year}"]:
            graph[path] = rng.choice([None, rng.sample(list(graph), 3)])
            lastmods[path] = f"{year}-01-01"
    return versions


@pytest.mark.parametrize("cache_size", [3, spill.CACHE_SIZE])
@pytest.mark.slow
def test_pages_depths_and_order_equal_those_of_a_plain_refresh(cache_size, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "CACHE_SIZE", cache_size)
    request_counts = {False: 0, True: 0}
    for seed in range(12):
        rng = random.Random(seed)
        versions = make_versions(rng)
        options = make_random_options(rng) if seed % 2 else {}
        for crawl_id, graph in enumerate(versions, 1):
            pages = {}
            for trust_lastmod in (False, True):
                arguments = graph, options | {"trust_lastmod": trust_lastmod}, rng
                directory = tmp_path / f"{seed}-{trust_lastmod}"
                if crawl_id == 3:
                    simulate_crawl(*arguments, directory, crawl_id, stop_after=rng.randrange(1, 12))
                pages[trust_lastmod], paths = simulate_crawl(*arguments, directory, crawl_id)
                request_counts[trust_lastmod] += len(paths) * (crawl_id > 1)
            assert pages[True] == pages[False], (seed, crawl_id)
    assert request_counts[True] < 0.8 * request_counts[False]
