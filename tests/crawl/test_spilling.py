"""The frontier gives the same results whether its state is in memory or on disk."""

import random
from collections import deque
from contextlib import closing
from types import SimpleNamespace
from weakref import WeakSet

import pytest
from support import generated_sites as sites
from support.simulation import make_random_options, make_random_site, simulate_crawl

from crawler.frontier import prefetch, spill, traversal
from crawler.frontier.held_links import HeldLinks
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.reader import CatalogReader


def shrink_caches(monkeypatch):
    monkeypatch.setattr(spill, "CACHE_SIZE", 3)
    monkeypatch.setattr(traversal, "MAX_PREFETCHED", 4)
    monkeypatch.setattr(prefetch, "MAX_PREFETCHED", 4)


def run_crawls(graphs, options, directory):
    """Crawl the first graph with an interruption, and refresh with the others."""
    rng, results = random.Random(0), []
    simulate_crawl(graphs[0], options, rng, directory, stop_after=5)
    for crawl_id, graph in enumerate(graphs, 1):
        results.append(simulate_crawl(graph, options, rng, directory, crawl_id)[0])
    with closing(CatalogReader(directory)) as catalog:
        outcomes = [record.outcome for record in catalog.iter_records_with_outcome(*Outcome)]
        assert {o: outcomes.count(o) for o in outcomes} == catalog.get_outcome_counts()
    assert not list(directory.glob(".frontier*"))
    return results


@pytest.mark.parametrize("seed", range(12))
def test_order_depths_and_recovery_do_not_depend_on_the_cache_size(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    graphs, options = [make_random_site(rng), make_random_site(rng)], make_random_options(rng)
    expected = run_crawls(graphs, options, tmp_path / "memory")
    shrink_caches(monkeypatch)
    assert run_crawls(graphs, options, tmp_path / "disk") == expected


@pytest.mark.parametrize("order", ["bfs", "most-linked"])
@pytest.mark.slow
def test_the_same_urls_are_cut_as_a_trap(order, tmp_path, monkeypatch):
    site, options = sites.make_shop("query"), {"order": order}
    expected = run_crawls([site], options, tmp_path / "memory")
    shrink_caches(monkeypatch)
    assert run_crawls([site], options, tmp_path / "disk") == expected


def test_collections_behave_like_a_dict_and_a_deque(tmp_path, monkeypatch):
    shrink_caches(monkeypatch)
    rng, store = random.Random(20), spill.SpillStore(tmp_path)
    mapping, queue = spill.SpillingDict(store), spill.SpillingQueue(store)
    expected_mapping, expected_queue = {}, deque()
    for value in range(2000):
        key = rng.randrange(30)
        match rng.randrange(6):
            case 0:
                mapping[key] = expected_mapping[key] = value
            case 1:
                assert mapping.setdefault(key, value) == expected_mapping.setdefault(key, value)
            case 2:
                assert mapping.pop(key) == expected_mapping.pop(key, None)
            case 3 if expected_queue:
                assert queue.popleft() == expected_queue.popleft()
            case 4:
                store.spill_full_dicts()
            case _:
                queue.append(value)
                expected_queue.append(value)
        assert (len(mapping), len(queue)) == (len(expected_mapping), len(expected_queue))
    assert sorted(mapping) == sorted(expected_mapping)
    assert mapping.filter_absent(range(30)) == sorted(set(range(30)) - set(expected_mapping))
    assert list(queue.drain()) == list(expected_queue)


class Link:
    def __init__(self, number):
        self.number = number


def test_held_links_of_many_patterns_are_mostly_on_disk(tmp_path):
    with closing(spill.SpillStore(tmp_path)) as store:
        held_links, links_in_memory = HeldLinks(store), WeakSet()
        for number in range(10_000):
            reason = Reason(Outcome.TRAP, ReasonCode.TRAP, f"pattern {number // 2000}")
            links_in_memory.add(link := Link(number))
            held_links.add_link(SimpleNamespace(max_debt=1), reason, link)
        assert len(links_in_memory) < 1000
        numbers = []
        while batch := list(held_links.release_links(lambda link: None)):
            numbers += [link.number for link in batch]
    assert sorted(numbers, key=lambda number: number // 2000) == list(range(10_000))
