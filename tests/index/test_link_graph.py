"""The link graph on disk: equality with an in-memory model, memory use and disk errors."""

import errno
import io
import random
import tempfile
import tracemalloc
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from index_store.catalog.outcomes import Outcome, Reason
from index_store.catalog.reader import CatalogReader
from index_store.catalog.writer import CatalogWriter
from index_store.segments import anchor_texts, link_graph, listings, spill_file
from index_store.segments.arrays import IdLookup
from index_store.segments.link_graph import LinkGraph
from tests.index.index_builder import make_url, store_pages

PAGES = {"a": {"text": "otter", "links": {"b": "beaver"}}, "b": "dam"}


def store_random_site(index_directory, rng):
    """Return each page's links, and each redirect's target. Redirects form chains and cycles."""
    names = [f"page{number}" for number in range(rng.randint(1, 25))]
    aliases = [f"alias{number}" for number in range(8)]
    targets = [*names, *aliases, "unfetched"]
    texts = ["", "a", "b", "c", "d", "e", "a\tb", "e\tc\t"]
    links = {
        name: {target: rng.choice(texts) for target in rng.sample(targets, rng.randint(0, 9))}
        for name in names
    }
    pages = {name: {"text": name, "links": links[name]} for name in names}
    store_pages(index_directory, pages | dict.fromkeys([*aliases, "unfetched"]))
    redirects = {alias: rng.choice(targets) for alias in aliases}
    with closing(CatalogWriter(index_directory, "a test")) as catalog:
        for alias, target in redirects.items():
            record = catalog.get_record(make_url(alias))
            catalog.set_outcome(record, Reason(Outcome.REDIRECTED))
            record.target = catalog.get_record(make_url(target)).id
            catalog.save_record(record)
        catalog.commit()
    return links, redirects


def list_expected_edges(links, redirects):
    names, edges = list(links), []
    for source, name in enumerate(names):
        for target, text in links[name].items():
            for _ in redirects:
                target = redirects.get(target, target)
            if target in links and target != name:
                edges.append((source, names.index(target), text))
    return edges


@pytest.mark.parametrize("seed", range(12))
def test_link_signals_equal_the_model_at_any_block_size(index_directory, monkeypatch, seed):
    links, redirects = store_random_site(index_directory, random.Random(seed))
    edges, page_count = list_expected_edges(links, redirects), len(links)
    crawl_order = [text for page_links in links.values() for text in page_links.values()]
    expected_texts = []
    for page in range(page_count):
        lines = sorted((text for _, target, text in edges if target == page), key=crawl_order.index)
        counts = Counter(text for line in lines for text in line.split("\t") if text)
        repeated = [text for text, n in counts.most_common(3) for _ in range(n.bit_length())]
        expected_texts.append("\n".join(repeated).encode())
    out_degrees = Counter(source for source, _, _ in edges)
    expected_ranks = np.ones(page_count)
    for _ in range(link_graph.ITERATIONS):
        previous, expected_ranks = expected_ranks, np.zeros(page_count)
        for source, target, _ in edges:
            expected_ranks[target] += link_graph.DAMPING * previous[source] / out_degrees[source]
        expected_ranks += 1 - expected_ranks.mean()

    monkeypatch.setattr(anchor_texts, "MAX_ANCHOR_TEXTS", 3)
    distinct_ranks = set()
    with closing(CatalogReader(index_directory)) as catalog:
        for block_size in (1, 7, 30, 10_000):
            monkeypatch.setattr(link_graph, "BLOCK_SIZE", block_size)
            graph = LinkGraph(catalog)
            for page in [*range(page_count), *reversed(range(page_count))]:
                assert graph.get_anchor_text(page) == expected_texts[page]
            ranks = graph.compute_pagerank()
            assert ranks == pytest.approx(expected_ranks)
            distinct_ranks.add(ranks.tobytes())
    assert len(distinct_ranks) == 1


@pytest.mark.parametrize("seed", range(12))
def test_listing_candidates_equal_the_model(monkeypatch, seed):
    monkeypatch.setattr(listings, "_BATCH_SIZE", 3)
    monkeypatch.setattr(listings, "_MAX_PAGES_PER_CLAUSE", 3)
    rng = random.Random(seed)
    clauses = [rng.sample(range(1, 40), rng.randint(0, 8)) for _ in range(20)]
    edges = sorted((rng.randrange(20), rng.randrange(20)) for _ in range(50))
    edges = [(source, target) for source, target in edges if source != target]
    counts = Counter(clause for lead in clauses for clause in lead)
    kept = [{clause for clause in lead if counts[clause] <= 3} for lead in clauses]
    expected = []
    for page, lead in enumerate(kept):
        linked = set().union(*(kept[target] for source, target in edges if source == page))
        if len(lead & linked) >= max(len(lead) / 4, 1):
            expected.append(page)

    leads = np.array([lead + [0] * (8 - len(lead)) for lead in clauses], np.uint32)
    is_shared = listings._classify_clauses(leads)
    assert listings._find_candidates(*np.array(edges).T, leads, is_shared).tolist() == expected


def test_memory_does_not_grow_with_the_link_count(tmp_path, monkeypatch):
    monkeypatch.setattr(link_graph, "BLOCK_SIZE", 1000)
    names = [f"page{number}" for number in range(120)]

    def measure_peak_bytes(links_per_page):
        directory = tmp_path / str(links_per_page)
        pages = {}
        for number, name in enumerate(names):
            targets = (names * 2)[number : number + links_per_page]
            pages[name] = {"text": name, "links": {t: f"{name} {t} " * 10 for t in targets}}
        store_pages(directory, pages)
        with closing(CatalogReader(directory)) as catalog:
            tracemalloc.start()
            try:
                graph = LinkGraph(catalog)
                graph.compute_static_boosts(1)
                assert all(map(graph.get_anchor_text, range(len(names))))
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    baseline = measure_peak_bytes(25)
    assert measure_peak_bytes(100) < 1.5 * baseline


def test_id_lookup_accepts_large_ids_and_an_empty_array():
    ids = np.array([2**50, 3, 4, 2**51])
    assert IdLookup(np.array([4, 2**50])).find_indexes(ids).tolist() == [1, -1, 0, -1]
    assert IdLookup(ids[:0]).find_indexes(ids).tolist() == [-1] * 4


def test_a_read_only_index_spills_to_tmpdir(index_directory, tmp_path, monkeypatch):
    store_pages(index_directory, PAGES)
    directories = []

    def open_temporary_file(dir, **options):
        directories.append(dir)
        if dir == index_directory:
            raise OSError(errno.EROFS, "Read-only file system")
        return tempfile.TemporaryFile(dir=dir, **options)

    monkeypatch.setattr(spill_file, "TemporaryFile", open_temporary_file)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with closing(CatalogReader(index_directory)) as catalog:
        assert LinkGraph(catalog).get_anchor_text(1) == b"beaver"
    assert directories == [index_directory, tmp_path]


def test_a_full_disk_while_spilling_is_reported(build_index, run_cli, monkeypatch):
    build_index(PAGES)

    class FullFile(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spill_file, "TemporaryFile", lambda **_: FullFile())
    assert "No space left on device. What was stored" in run_cli("reindex", status=1).stderr
    run_cli("check")
