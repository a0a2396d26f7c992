"""Seeded histories: a site changes, outages strike a random share of it, and it is refreshed."""

import random

import pytest
from support.crawling import make_word
from support.simulation import PageSpec, simulate_crawl

from crawler.fetch.responses import classify_status
from crawler.fetch.types import BOT_CHECK, FetchResult

ERROR_WORD = "failurenotice"
NOTICE = " ".join([ERROR_WORD, *map(make_word, range(70))])


def make_status_result(status):
    return FetchResult(status, classify_status(status))


# Each has the fewest pages that it strikes. One long notice in an unknown language, with links,
# can't be told from a rewrite.
OUTAGES = {
    "bot check": (
        1,
        lambda path, rng: PageSpec([], f"{ERROR_WORD} {rng.random()}", title="Just a moment..."),
    ),
    "noindex bot check": (
        1,
        lambda path, rng: PageSpec([], ERROR_WORD, noindex=True, title="Just a moment..."),
    ),
    "403 bot check": (1, lambda path, rng: FetchResult(403, BOT_CHECK)),
    "database error": (1, lambda path, rng: PageSpec(["/0"], f"{ERROR_WORD}: database error")),
    "blank": (1, lambda path, rng: PageSpec([], "")),
    "unknown language": (2, lambda path, rng: PageSpec(["/0"], f"{NOTICE} {path}", title="Huolto")),
    "request ids": (2, lambda path, rng: PageSpec([], f"{NOTICE} {rng.getrandbits(99):x}")),
    "redirect": (2, lambda path, rng: FetchResult(302, location="/sorry")),
    "500": (1, lambda path, rng: make_status_result(500)),
    "204": (1, lambda path, rng: make_status_result(204)),
    "403": (1, lambda path, rng: make_status_result(403)),
    "404": (1, lambda path, rng: make_status_result(404)),
}


class Site:
    def __init__(self, rng):
        self.rng, self.redirects = rng, {}
        self.texts = {"/0": self.make_text()}
        for _ in range(rng.randrange(10, 25)):
            self.texts[self.make_path()] = self.make_text()

    def make_path(self):
        return f"/{make_word(self.rng.random())}"

    def make_text(self):
        return " ".join(make_word(self.rng.random()) for _ in range(self.rng.randrange(35, 90)))

    def change_pages(self):
        edited, rewritten, moved, deleted = self.rng.sample(list(self.texts)[1:], 4)
        self.texts[edited] += " appended"
        self.texts[rewritten] = self.make_text()
        target = self.redirects[moved] = self.make_path()
        self.texts[target] = self.texts.pop(moved)
        del self.texts[deleted]
        self.texts[self.make_path()] = self.make_text()

    def build_graph(self):
        """A binary tree, so that an error page hides the links to other pages."""
        paths = list(self.texts)
        return self.redirects | {
            path: PageSpec(paths[2 * index + 1 : 2 * index + 3], self.texts[path])
            for index, path in enumerate(paths)
        }


@pytest.mark.parametrize("seed", range(36))
@pytest.mark.slow
def test_no_error_replaces_a_text_and_a_healthy_refresh_equals_a_fresh_crawl(seed, tmp_path):
    rng = random.Random(seed)
    site, crawl_ids = Site(rng), iter(range(1, 99))

    def crawl(graph, name="index"):
        pages, _ = simulate_crawl(
            graph, {}, rng, tmp_path / name, next(crawl_ids), is_confirmed=False
        )
        return {path: text for path, _, text in pages}

    stored = crawl(site.build_graph())
    for name in [list(OUTAGES)[seed % len(OUTAGES)], rng.choice(list(OUTAGES))]:
        site.change_pages()
        min_count, respond = OUTAGES[name]
        paths = [path for path in stored if path in site.texts]
        struck_paths = rng.sample(paths, rng.randint(min_count, len(paths)))
        graph = site.build_graph() | {path: respond(path, rng) for path in struck_paths}
        pages = crawl(graph | {"/sorry": PageSpec([], NOTICE)})
        assert not [path for path in stored if ERROR_WORD in pages.get(path, "")]
        for path in struck_paths:
            may_leave = name in ("403", "404") and path not in pages
            assert may_leave or pages[path] == stored[path]
        stored = pages
    fresh_pages = crawl(site.build_graph(), "fresh")
    assert crawl(site.build_graph()) == fresh_pages == site.texts
