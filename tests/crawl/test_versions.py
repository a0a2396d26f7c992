"""Versions, untranslated copies, mirrors and listings, in one crawl of a site that has each."""

import json

import pytest
from support.command import get_path
from support.crawling import make_word
from support.site import make_page

from index_store import open_index

RELEASES = ["1.0", "2.0", "3.0", "latest"]
POSTS = [f"/blog/{make_word(n)}/" for n in range(4)]


def make_text(key, word_count=40):
    return " ".join(make_word((key, n)) for n in range(word_count))


def make_canonical_link(path):
    return f'<link rel="canonical" href="{path}">'


def make_translated_page(language, text, head=""):
    menu = f"<nav>{make_text(language, 5)}</nav>"
    return f"<html lang={language}><title>Guide</title>{head}{menu}<main>{text}</main>"


def make_listing(title, posts):
    entries = "".join(
        f'<h2><a href="{post}">{make_text(post, 3)}</a></h2><p>{make_text((post, 0), 15)}…</p>'
        for post in posts
    )
    return f"<title>{title}</title><main><h1>{title}</h1>{entries}</main>"


def make_site():
    pages = {}
    for version in RELEASES:
        for name, head in ("plain", ""), ("named", make_canonical_link("/3.0/named")):
            text = f"{name} {make_text(name)} {make_word((name, version))}"
            pages[f"/{version}/{name}"] = make_page(f"{name} - Tool {version}", text, head=head)
    for directory in "v1", "v2", "stable":
        pages[f"/{directory}/same"] = make_page("Same", "identical words")
    for language in "cs", "da", "en":
        pages[f"/{language}/guide"] = make_translated_page(language, "untranslated paragraph")
        pages[f"/{language}/real"] = make_translated_page(language, f"real {make_text(language)}")
        pages[f"/{language}/default"] = make_translated_page(
            language, "fallback paragraph", make_canonical_link("/da/default")
        )
    for directory in "/mirror/files", "/files":
        pages[f"{directory}/notes"] = make_page("Notes", "mirrored words")
    pages["/note"] = make_page("Note", "Closed today.")
    pages["/note?print=1"] = make_page(
        "Print", "Closed today. Print", head=make_canonical_link("/note")
    )
    pages["/tags/gardens/"] = make_listing("Gardens", POSTS[:1])
    pages["/archive/"] = make_listing("Archive", POSTS)
    for post in POSTS:
        body = "".join(f"<p>{make_text((post, n), 30)}.</p>" for n in range(12))
        title, tag = make_text(post, 3), '<a href="/tags/gardens/">Gardens</a>'
        pages[post] = f"<title>{title} | Blog</title><main><h1>{title}</h1>{tag}{body}</main>"
    return pages | {"/": "<html lang=en>" + make_page("Home", "home", pages)}


@pytest.fixture(scope="module")
def crawled(make_crawl_fixture):
    site, sitesift = make_crawl_fixture(make_site())
    sitesift.crawl(site.url())
    return site, sitesift


def search_groups(sitesift, query, rank="bm25"):
    with open_index(sitesift.index) as index:
        results = index.search(query, rank=rank)
        assert results.total == len(results)
        return [[get_path(url) for url in (hit.url, *hit.alternates)] for hit in results]


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("plain", ["/latest/plain", "/3.0/plain", "/2.0/plain", "/1.0/plain"]),
        ("named", ["/3.0/named", "/latest/named", "/2.0/named", "/1.0/named"]),
        ("identical", ["/stable/same", "/v2/same", "/v1/same"]),
        ("untranslated", ["/en/guide", "/cs/guide", "/da/guide"]),
        ("fallback", ["/da/default", "/en/default", "/cs/default"]),
        ("mirrored", ["/mirror/files/notes", "/files/notes"]),
        ("closed", ["/note", "/note?print=1"]),
    ],
)
def test_a_page_is_one_hit_with_its_alternates(crawled, query, expected, rank):
    assert search_groups(crawled[1], query, rank) == [expected]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("plain path:/1.0/", "/1.0/plain"),
        ("named path:/1.0/", "/1.0/named"),
        ("identical path:/v2/", "/v2/same"),
        ("untranslated lang:da", "/da/guide"),
        ("fallback lang:cs", "/cs/default"),
        ("mirrored path:/files/", "/files/notes"),
        (make_word(("plain", "2.0")), "/2.0/plain"),
    ],
)
def test_a_filter_or_its_own_word_finds_each_alternate(crawled, query, expected):
    assert crawled[1].search_paths(query) == [expected]


def test_real_translations_stay_apart(crawled):
    assert sorted(search_groups(crawled[1], "real")) == [["/cs/real"], ["/da/real"], ["/en/real"]]


def test_the_command_prints_the_alternates(crawled):
    site, sitesift = crawled
    [hit] = json.loads(sitesift("search", "identical", "--json").stdout)["hits"]
    assert hit["alternates"] == [site.url("/v2/same"), site.url("/v1/same")]
    assert f"also at {site.url('/v2/same')} and 1 more" in sitesift("search", "identical").stdout


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
@pytest.mark.parametrize("post", POSTS)
def test_a_post_ranks_above_the_listings_that_quote_it(crawled, post, rank):
    with open_index(crawled[1].index) as index:
        for query in make_text(post, 3), make_text((post, 0), 6):
            hits = index.search(query, rank=rank)
            assert get_path(hits[0].url) == post and len(hits) > 1
            for hit in hits:
                assert sum(part.score for part in hit.explain()) == pytest.approx(hit.score, 1e-4)


@pytest.mark.parametrize(
    ("query", "path"), [("gardens", "/tags/gardens/"), ("archive", "/archive/")]
)
def test_a_listing_is_found_by_its_name(crawled, query, path):
    assert crawled[1].search_paths(query)[0] == path


def test_a_refresh_and_a_removal_change_the_current_version(serve, sitesift):
    site = serve(
        {f"/{version}/a": make_page("Same", "identical") for version in ("v1", "v2", "v3")}
    )
    site.pages["/"] = make_page("Home", "home", ["/v1/a", "/v2/a"])
    sitesift.crawl(site.url())
    assert search_groups(sitesift, "identical") == [["/v2/a", "/v1/a"]]
    site.pages["/"] = make_page("Home", "home", ["/v1/a", "/v2/a", "/v3/a"])
    sitesift.crawl()
    assert search_groups(sitesift, "identical") == [["/v3/a", "/v2/a", "/v1/a"]]
    sitesift("remove", "*/v3/*")
    assert search_groups(sitesift, "identical") == [["/v2/a", "/v1/a"]]
