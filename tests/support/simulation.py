"""The frontier alone, on a site that is a dict, with its results in a random order."""

from contextlib import closing
from copy import copy
from typing import NamedTuple

from crawler.config.crawl_plan import plan_crawl
from crawler.config.credentials import Credentials
from crawler.config.seeds import SeedInput
from crawler.extract.page import Page
from crawler.extract.signatures import compute_signatures
from crawler.fetch.responses import classify_status
from crawler.fetch.types import FetchResult
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.fetch_queue import RecrawlPolicy
from crawler.frontier.frontier import Frontier
from crawler.frontier.host_queues import HostQueues, PolitenessPolicy
from crawler.frontier.request import HostResponse
from crawler.frontier.scope import UrlPolicy
from index_store.catalog.outcomes import Outcome
from index_store.catalog.writer import CatalogWriter
from index_store.document import Document
from support.crawling import make_word

ORIGIN = "http://a.test"


class PageSpec(NamedTuple):
    """A page with more properties than its links."""

    links: list
    text: str
    canonical: str | None = None
    noindex: bool = False
    title: str = "Title"


def make_random_site(rng):
    """A map of each path to its links, to its redirect target, or to None if it is broken."""
    paths = [f"/{number}" for number in range(rng.randrange(10, 60))]
    graph = {path: rng.sample(paths, rng.randrange(6)) for path in paths}
    graph["/0"] = rng.sample(paths, 4)
    for path in rng.sample(paths[1:-1], len(paths) // 5):
        graph[path] = rng.choice([None, rng.choice(paths[paths.index(path) + 1 :])])
    return graph


def make_random_options(rng):
    options = {"order": rng.choice(["bfs", "most-linked"])}
    options |= rng.choice([{}, {"depth": rng.randrange(1, 5)}])
    return options | rng.choice([{}, {"max_pages": rng.randrange(1, 30)}])


def make_result(graph, path):
    spec = graph.get(path)
    if spec is None:
        return FetchResult(404, classify_status(404))
    if isinstance(spec, FetchResult):
        return copy(spec)
    if isinstance(spec, str):
        return FetchResult(301, location=spec)
    spec = spec if isinstance(spec, PageSpec) else PageSpec(spec, make_word(path))
    links = [ORIGIN + link for link in spec.links if link != path]
    page = Page(Document(spec.title, spec.text), links, "", len(links), noindex=spec.noindex)
    page.canonical = spec.canonical and ORIGIN + spec.canonical
    page.signatures = compute_signatures(page)
    return FetchResult(200, page=page, noindex_document=page.document if page.noindex else None)


def plan_seed(catalog, path, options):
    return plan_crawl(catalog, [SeedInput(ORIGIN + path)], options, Credentials({}, []), print)


def make_frontier(catalog, groups, crawl_id=1, stall_seconds=1.0, trust_lastmod=False):
    crawldb, host_queues = CrawlDb(catalog, crawl_id), HostQueues(PolitenessPolicy())
    policy = RecrawlPolicy(trust_lastmod=trust_lastmod)
    return Frontier(crawldb, groups, host_queues, print, policy, UrlPolicy(), stall_seconds)


def respond_to(frontier, request, graph):
    result = make_result(graph, request.url.removeprefix(ORIGIN))
    request.host_response = HostResponse(result.status, 0.01)
    frontier.record_result(request, result)


def simulate_crawl(
    graph,
    options,
    rng,
    directory,
    crawl_id=1,
    stop_after=None,
    stall_seconds=1.0,
    is_confirmed=True,
):
    """Returns each searchable page's path, depth and text, in order, and the requested paths."""
    with closing(CatalogWriter(directory, "a test")) as catalog:
        frontier = make_frontier(
            catalog,
            plan_seed(catalog, "/0", options),
            crawl_id,
            stall_seconds,
            options.get("trust_lastmod", False),
        )
        in_flight, requested_paths = [], []
        while not frontier.is_done and len(requested_paths) != stop_after:
            frontier.advance()
            in_flight += iter(frontier.pop_request, None)
            if in_flight:
                request = in_flight.pop(rng.randrange(len(in_flight)))
                requested_paths.append(request.url.removeprefix(ORIGIN))
                respond_to(frontier, request, graph)
            if rng.random() < 0.3:
                frontier.publish_prefetched()
        if frontier.is_done:
            frontier.finish(lambda origin: is_confirmed)
            catalog.purge()
        catalog.commit()
        return _list_searchable_pages(catalog), requested_paths


def _list_searchable_pages(catalog):
    records = catalog.iter_records_with_outcome(*Outcome)
    return [
        (
            record.url.removeprefix(ORIGIN),
            record.depth,
            catalog.get_text(state.document).text.decode(),
        )
        for record in sorted(records, key=lambda record: record.crawl_order or 0)
        if (state := catalog.get_page_state(record.id)).searchable
    ]
