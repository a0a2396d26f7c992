"""The crawl order matches a reference model, for any order of responses."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.command import wait_until
from support.crawling import block_until_set, list_fetched_pages, make_article, make_linked_pages
from support.simulation import make_random_options, make_random_site, simulate_crawl
from support.site import StubResponse, make_redirect


def compute_expected_pages(graph, order, depth=99, max_pages=999):
    """The reference model: return each page's path and depth, in crawl order."""
    visited, discovered, pages, inlink_counts = set(), {"/0": None}, [], Counter()

    def compute_depths():
        min_depths, queue = {}, [("/0", 0)]
        for path, distance in queue:
            if distance < min_depths.get(path, 999):
                min_depths[path] = distance
                if path in visited and isinstance(graph[path], str):
                    queue.append((graph[path], distance))
                elif path in visited:
                    queue += [(link, distance + 1) for link in graph[path] or ()]
        return min_depths

    while len(pages) < max_pages:
        min_depths = compute_depths()
        candidates = [
            path for path in discovered if path not in visited and min_depths[path] <= depth
        ]
        if not candidates:
            break
        path = candidates[0] if order == "bfs" else max(candidates, key=inlink_counts.__getitem__)
        while isinstance(graph[path], str):
            visited.add(path)
            path = graph[path]
        if path not in visited and graph[path] is not None:
            pages.append(path)
            discovered |= dict.fromkeys(graph[path])
            inlink_counts.update(graph[path])
        visited.add(path)
    min_depths = compute_depths()
    return [(path, min_depths[path]) for path in pages]


def test_results_in_any_order_give_the_models_pages_and_depths(tmp_path):
    for seed in range(150):
        rng = random.Random(seed)
        graph, options = make_random_site(rng), make_random_options(rng)
        pages, requested_paths = simulate_crawl(graph, options, rng, tmp_path / str(seed))
        assert [page[:2] for page in pages] == compute_expected_pages(graph, **options), (
            seed,
            options,
        )
        assert len(requested_paths) == len(set(requested_paths))


@pytest.mark.parametrize(
    "options",
    [
        {"order": "bfs"},
        {"order": "bfs", "depth": 3},
        {"order": "bfs", "max_pages": 13},
        {"order": "most-linked", "max_pages": 17},
        {"order": "most-linked", "depth": 3},
    ],
    ids=str,
)
def test_a_random_site_with_random_delays_gives_the_models_pages(serve, sitesift, options):
    rng = random.Random(str(options))
    graph = max(
        (make_random_site(rng) for _ in range(5)),
        key=lambda g: len(compute_expected_pages(g, "bfs")),
    )
    site = serve()
    for path, links in graph.items():
        if links is not None:
            response = (
                make_redirect(links)
                if isinstance(links, str)
                else StubResponse(make_article(path, *links))
            )
            response.delay, site.pages[path] = rng.random() ** 3 / 3, response
    sitesift.crawl(site.url("/0"), *(f"--{k.replace('_', '-')}={v}" for k, v in options.items()))
    expected = compute_expected_pages(graph, **options)
    assert list(sitesift.get_depths().items()) == expected
    assert sorted(sitesift.search_paths("tells")) == sorted(dict(expected))
    assert len(site.requested_paths) == len(set(site.requested_paths))


def crawl_with_gate(sitesift, site, gate, awaited_path, *options):
    """Crawl `site`, and set `gate` once the result of `awaited_path` is committed."""
    with ThreadPoolExecutor(1) as executor:
        crawl = executor.submit(sitesift.crawl, site.url(), "-s", "DOWNLOAD_TIMEOUT=100", *options)
        try:
            wait_until((sitesift.index / "manifest.json").exists)
            url = site.url(awaited_path)
            wait_until(lambda: sitesift.get_outcome(url) not in ("pending", "unknown"))
        finally:
            gate.set()
        crawl.result()


def test_depth_follows_the_shortest_path_not_the_fastest(serve, sitesift):
    graph = {"/": ["/slow", "/a"], "/a": ["/b"], "/b": ["/x"], "/x": ["/y"], "/y": ["/z"]}
    site, gate = serve(make_linked_pages(graph)), threading.Event()
    site.pages["/slow"] = block_until_set(gate, make_article("slow", "/x"))
    crawl_with_gate(sitesift, site, gate, "/x", "--depth", 3)
    assert sitesift.get_depths() == {"/": 0, "/slow": 1, "/a": 1, "/x": 2, "/b": 2, "/y": 3}
    assert "/z" not in site.requested_paths
    assert sitesift.get_outcome(site.url("/z")) == "too-deep"


def test_max_pages_counts_only_pages_that_are_indexed_and_waits_for_slow_ones(serve, sitesift):
    links = ["/missing", "/slow", "/hidden", "/copy", "/a", "/b", "/c"]
    site, gate = serve(make_linked_pages({"/": links})), threading.Event()
    site.pages |= {
        "/missing": StubResponse(status=404),
        "/slow": block_until_set(gate, make_article("twin")),
        "/copy": make_article("twin"),
        "/hidden": StubResponse(make_article("hidden"), 200, {"X-Robots-Tag": "noindex"}),
    }
    crawl_with_gate(sitesift, site, gate, "/copy", "--max-pages", 3)
    assert sitesift.list_paths() == ["/", "/slow", "/a"]
    assert sorted(sitesift.search_paths("tells")) == ["/", "/a", "/slow"]
    assert sitesift.get_outcome(site.url("/b")) == "over-limit"
    assert "/c" not in list_fetched_pages(site)
