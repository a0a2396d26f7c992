"""Random races, interruptions and edits, on sites with duplicates, canonicals and loops."""

import random
from functools import partial

import pytest
from support.crawling import make_word
from support.simulation import PageSpec, make_random_options, make_random_site, simulate_crawl

SEEDS = [*range(60), 844]  # 844 prefetches a fixed page, and never visits it
# The frontier then always prefetches as it does behind a page that does not respond.
simulate_stalled_crawl = partial(simulate_crawl, stall_seconds=-1)


def make_random_page_spec(rng, paths):
    links, text = rng.sample(paths, rng.randrange(5)), make_word(rng.randrange(5))
    return rng.choice(
        [
            None,
            rng.choice(paths),
            PageSpec(links, text),
            PageSpec(links, text, canonical=rng.choice(paths)),
            PageSpec(links, text, noindex=True),
            PageSpec(links, make_word(rng.random())),
        ]
    )


def mutate_site(graph, rng):
    paths = list(graph)
    return graph | {
        p: make_random_page_spec(rng, paths) for p in rng.sample(paths[1:], len(paths) // 3)
    }


def remove_redirect_loops(graph):
    """A redirect loop is a transient error, after which a page keeps its stale text."""
    return {
        path: None if isinstance(spec, str) and int(spec[1:]) <= int(path[1:]) else spec
        for path, spec in graph.items()
    }


@pytest.mark.slow
def test_races_and_interruptions_change_no_page(tmp_path):
    for seed in SEEDS:
        rng = random.Random(seed)
        graph, options = mutate_site(make_random_site(rng), rng), make_random_options(rng)
        baseline, _ = simulate_stalled_crawl(graph, options, rng, tmp_path / f"{seed}")
        directory = tmp_path / f"{seed}-stopped"
        for _ in range(2):
            simulate_stalled_crawl(graph, options, rng, directory, stop_after=rng.randrange(15))
        assert simulate_stalled_crawl(graph, options, rng, directory)[0] == baseline, (
            seed,
            options,
        )


@pytest.mark.slow
def test_a_recrawl_gives_the_pages_of_a_fresh_crawl_and_no_stale_page(tmp_path):
    for seed in SEEDS:
        rng, directory = random.Random(seed), tmp_path / f"{seed}"
        graph = make_random_site(rng)
        for crawl_id in (1, 2, 3):
            graph = remove_redirect_loops(mutate_site(graph, rng))
            simulate_stalled_crawl(
                graph, {}, rng, directory, crawl_id, stop_after=rng.randrange(30)
            )
            refreshed, _ = simulate_stalled_crawl(graph, {}, rng, directory, crawl_id)
        fresh, _ = simulate_stalled_crawl(graph, {}, rng, tmp_path / f"{seed}-fresh")
        assert refreshed[: len(fresh)] == fresh, seed
        assert len({text for _, _, text in refreshed}) == len(refreshed), seed
        for path, _, text in refreshed[len(fresh) :]:  # pages that are no longer linked
            spec = graph[path]
            assert spec is not None and not isinstance(spec, str), seed
            assert (text, False) == (
                (spec.text, spec.noindex)
                if isinstance(spec, PageSpec)
                else (make_word(path), False)
            ), seed
