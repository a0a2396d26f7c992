"""`sitesift remove` takes out only the pages that match, and duplicates replace them."""

import sqlite3
from contextlib import closing

from support.crawling import make_article, make_word
from support.site import make_page, make_redirect

from index_store.admin.remove import remove_pages, remove_seed, undo_removal
from index_store.catalog.duplicates import promote_orphaned_duplicates
from index_store.catalog.reader import CatalogReader
from index_store.catalog.records import PageState
from index_store.catalog.writer import CatalogWriter

COPIES = ["/a/one", "/b/two", "/c/three"]


def crawl_copies(serve, sitesift):
    pages = {path: make_article("same") for path in COPIES}
    site = serve(
        pages | {"/": make_article("home", *COPIES, "/old"), "/old": make_redirect("/c/three")}
    )
    sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", "/a/one"]
    return site


def list_removals(sitesift):
    with closing(CatalogReader(sitesift.index)) as catalog:
        return catalog.list_removals()


def test_the_first_duplicate_replaces_a_removed_original(serve, sitesift):
    site = crawl_copies(serve, sitesift)
    assert sitesift("remove", "*/a/*").stdout.split() == [site.url("/a/one")]
    assert list_removals(sitesift) == ["*/a/*"]
    for _ in range(2):
        assert sitesift.search_paths(make_word("same")) == ["/b/two"]
        diagnosis = sitesift.diagnose_url(site.url("/c/three"))
        assert diagnosis.target == site.url("/b/two")
        assert diagnosis.reason == f"it has the same text as {site.url('/b/two')}"
        assert sitesift.get_status().outcomes["indexed"] == 2
        assert "0 new, 0 changed, 2 unchanged" in sitesift.crawl()
    undo_removal(sitesift.index, "*/a/*")
    sitesift.crawl("--max-age", "1d")
    assert sitesift.list_paths() == ["/", "/a/one"]
    sitesift("check")


def test_removing_a_duplicate_or_a_redirect_to_it_keeps_the_original(serve, sitesift):
    site = crawl_copies(serve, sitesift)
    assert remove_pages(sitesift.index, site.url("/b/two")) == [site.url("/b/two")]
    assert remove_pages(sitesift.index, site.url("/old")) == [site.url("/c/three")]
    assert sitesift.list_paths() == ["/", "/a/one"]
    with closing(CatalogReader(sitesift.index)) as catalog:
        record = catalog.get_record(site.url("/b/two"))
    assert record.fetched_at is None and record.seed and record.crawl_order
    undo_removal(sitesift.index, site.url("/old"))
    assert list_removals(sitesift) == [site.url("/b/two")]


def test_a_chain_of_duplicates_survives_the_removal_of_its_middle(serve, sitesift):
    text = " ".join(map(make_word, range(30)))
    canonical = '<link rel="canonical" href="/b">'
    site = serve(
        {
            "/": make_article("home", "/a", "/b", "/print"),
            "/a": make_page("Title", text),
            "/b": make_page("Title", text),
            "/print": make_page("Title", f"{text} print", head=canonical),
        }
    )
    sitesift.crawl(site.url())
    remove_pages(sitesift.index, site.url("/b"))
    assert sitesift.list_paths() == ["/", "/a"]
    assert sitesift.diagnose_url(site.url("/print")).target == site.url("/a")
    remove_pages(sitesift.index, site.url("/a"))
    assert sitesift.list_paths() == ["/", "/print"]


def test_a_duplicate_of_another_seed_replaces_a_removed_seeds_page(serve, sitesift):
    site = serve({path: make_article("same") for path in ("/a/", "/b/")})
    sitesift.crawl(site.url("/a/"), site.url("/b/"), "--scope", "path")
    assert sitesift.list_paths() == ["/a/"]
    remove_seed(sitesift.index, site.url("/a/"))
    assert sitesift.search_paths(make_word("same")) == ["/b/"]
    sitesift.crawl()
    assert sitesift.list_paths() == ["/b/"]


def test_promotion_returns_each_promoted_id_once(serve, sitesift):
    site = crawl_copies(serve, sitesift)
    with closing(CatalogWriter(sitesift.index, "a test")) as catalog:
        assert promote_orphaned_duplicates(catalog) == []
        original, duplicate = (catalog.get_record(site.url(path)) for path in COPIES[:2])
        catalog.set_page(original.id, PageState(None, False))
        assert promote_orphaned_duplicates(catalog) == [duplicate.id]
        assert promote_orphaned_duplicates(catalog) == []


def test_undo_drops_the_removals_that_format_1_derived_from_a_pattern(sitesift):
    CatalogWriter(sitesift.index, "a test").close()
    with closing(sqlite3.connect(sitesift.index / "catalog.sqlite", autocommit=True)) as database:
        database.execute("INSERT INTO removals VALUES ('/a', NULL), ('/b', '/a'), ('/c', NULL)")
    undo_removal(sitesift.index, "/a")
    assert list_removals(sitesift) == ["/c"]
