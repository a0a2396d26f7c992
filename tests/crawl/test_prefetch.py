"""Fetching continues past a page that does not respond."""

from contextlib import closing

from support.simulation import ORIGIN, make_frontier, plan_seed, respond_to

from index_store.catalog.writer import CatalogWriter

GRAPH = {
    "/a": ["/a/blocked", "/a/hub"],
    "/a/hub": [f"/a/{number}" for number in range(20)],
    "/b": ["/b/blocked", "/b/hub"],
    "/b/hub": ["/b/child"],
}


def respond_to_all_but_blocked(frontier):
    """Returns the popped requests, by path."""
    requests = {}
    for _ in range(30):
        frontier.advance()
        frontier.publish_prefetched()
        for request in iter(frontier.pop_request, None):
            requests[request.url.removeprefix(ORIGIN)] = request
            if not request.url.endswith("blocked"):
                respond_to(frontier, request, GRAPH)
    return requests


def test_one_seeds_prefetching_does_not_count_against_the_next(tmp_path):
    with closing(CatalogWriter(tmp_path, "a test")) as catalog:
        groups = plan_seed(catalog, "/a", {}) + plan_seed(catalog, "/b", {"max_pages": 10})
        frontier = make_frontier(catalog, groups, stall_seconds=-1)
        requests = respond_to_all_but_blocked(frontier)
        assert "/a/19" in requests
        respond_to(frontier, requests["/a/blocked"], GRAPH)
        assert "/b/child" in respond_to_all_but_blocked(frontier)
