"""Endless and useless URL spaces are cut, and honest sites of the same shape stay whole."""

import random

import pytest
from support import generated_sites as sites
from support.crawling import make_article, make_word
from support.simulation import simulate_crawl

from crawler.frontier.action_urls import check_action, check_state_change

TRAPS = {
    **{
        f"shop, {style}, canonical={canonical}": sites.make_shop(style, canonical)
        for style in ("query", "repeated parameter", "path")
        for canonical in (False, True)
    },
    "shop with several values": sites.make_shop("query", facet_count=8, value_count=5),
    "shop with several values in the path": sites.make_shop("path", facet_count=8, value_count=5),
    **{f"calendar with {noise}": sites.make_calendar(noise) for noise in sites.NOISE},
    "calendar with days": sites.make_calendar("uuid", has_days=True),
    "search": sites.make_search("/search?q=", invents_words=False),
    "search that invents words": sites.make_search("/find/", invents_words=True),
    "cycle behind a manual": sites.make_manual_with_cycle(),
}
HONEST_SITES = {
    **{f"chain, {kind}": sites.make_chain(kind) for kind in sites.HONEST_TEXTS},
    "shop with pagination": sites.make_shop("query", product_count=200),
    "records behind pagination": sites.make_records(),
    "headwords": sites.make_named_chain(make_word),
    "part numbers": sites.make_named_chain(lambda number: f"PX{100_000 + number}"),
    "noindex archive": sites.make_noindex_archive(),
    "numbered hubs": sites.make_numbered_hubs(),
    "versions": sites.make_versions(),
}


def crawl_site(site, directory, seed=0, options=None, **arguments):
    arguments = {"stop_after": 2000} | arguments
    pages, requested = simulate_crawl(
        site, options or {}, random.Random(seed), directory, **arguments
    )
    return [path for path, _, _ in pages], requested


@pytest.mark.parametrize("name", TRAPS)
@pytest.mark.slow
def test_a_trap_ends_within_1000_requests_and_costs_no_content(name, tmp_path):
    indexed, requested = crawl_site(TRAPS[name], tmp_path)
    assert len(requested) < 1000
    assert set(TRAPS[name].content_paths) <= set(indexed)


@pytest.mark.parametrize("name", HONEST_SITES)
@pytest.mark.slow
def test_an_honest_site_loses_no_page(name, tmp_path):
    indexed, _ = crawl_site(HONEST_SITES[name], tmp_path)
    assert set(HONEST_SITES[name].content_paths) <= set(indexed)


@pytest.mark.parametrize("order", ["bfs", "most-linked"])
@pytest.mark.parametrize("name", ["shop, path, canonical=False", "search"])
@pytest.mark.slow
def test_races_interruptions_and_refreshes_do_not_change_what_is_cut(name, order, tmp_path):
    site, options = TRAPS[name], {"order": order}
    expected, _ = crawl_site(site, tmp_path / "a", 1, options)
    crawl_site(site, tmp_path / "b", 2, options, stop_after=200, stall_seconds=-1)
    assert crawl_site(site, tmp_path / "b", 3, options, stall_seconds=-1)[0] == expected
    assert crawl_site(site, tmp_path / "b", 4, options, crawl_id=2)[0] == expected


@pytest.mark.parametrize(
    ("suffix", "is_noindex"), [("?layout=plain", False), ("/cite", True), ("/print", False)]
)
def test_a_useless_variant_of_each_page_is_learned(suffix, is_noindex, tmp_path):
    site = sites.make_variants(suffix, is_noindex)
    indexed, requested = crawl_site(site, tmp_path)
    assert indexed[1:] == site.content_paths
    assert sum(path.endswith(suffix) for path in requested) < 130


STATE_CHANGING_PATHS = """
    /index.php?title=A&action=delete /w/index.php?title=A&action=protect /wiki/Special:MovePage/A
    /index.php?title=A&action=rollback&from=B /wp-admin/post.php?post=3&action=trash&_wpnonce=ab
    /shop/?add-to-cart=17 /cart/add/17 /posts/12/delete /comments/delete/12 /vote.php?id=3&how=up
    /admin.php?delete=4 /course/mod.php?sesskey=ab&hide=3 /topics/9/unsubscribe
    /post/2001/delete /delete_post.php?id=3 /?action=deleteUser&id=3 /w?title=A&action=watch
    /items/0f8fad5b-d9cb-469f-a165-70867728950e/delete
"""
ACTION_PATHS = """
    /index.php?title=A&action=edit&section=2 /index.php?title=A&action=history /wiki/Special:Random
    /index.php?title=A&oldid=52 /wiki/Spezial:Linkliste/A /wiki/Special%3ARecentChanges
    /doku.php?id=a&do=revisions /pages/diffpagesbyversion.action?pageId=1 /a/?replytocom=7
    /posting.php?mode=reply&t=1 /user/login?destination=/node/1 /node/7/edit
"""
CONTENT_PATHS = """
    /index.php?title=Delete /wiki/Special:AllPages /wiki/Special_relativity
    /index.php?action=history
    /docs/16/delete /3.12/remove /api/v2/delete /sql-delete.html /blog/2024/05/like /2024/follow/
    /commands/remove /index.php?action=view&id=3 /login /guide/cart/add /viewtopic.php?t=3
    /pages/viewpage.action?pageId=1 /archive/2024/vote /?action=editorial /blog/wp-admin/tips
    /vote/2024/ /watch/123 /watch?id=3 /block/8812 /search?mode=block /posts/2023/react-hooks/
    /posts/12/report-on-sales /node/18/edit-files /?do=editorial /?redirect=none /?share=x-ray
    /videos/123/watch /?mode=watch&v=3 /bills/123/vote /?action=delivery /?action=deleted
"""


def test_action_urls_are_told_from_content():
    def list_paths(text, check_url):
        return [path for path in text.split() if check_url(f"http://a.test{path}")]

    assert list_paths(STATE_CHANGING_PATHS, check_state_change) == STATE_CHANGING_PATHS.split()
    assert list_paths(ACTION_PATHS, check_action) == ACTION_PATHS.split()
    assert list_paths(CONTENT_PATHS, check_action) == []
    assert list_paths(CONTENT_PATHS, check_state_change) == []


def test_skipped_actions_are_reported_and_only_safe_ones_can_be_followed(serve, sitesift):
    edit, delete = "/w?title=A&action=edit", "/w?title=A&action=delete"
    site = serve({"/": make_article("home", edit, delete), edit: make_article("form")})
    stderr = sitesift.crawl(site.url())
    assert "Cut 2 URLs" in stderr and '"action=edit"' in stderr and '"action=delete"' in stderr
    explanation = sitesift("why", site.url(edit)).stdout
    assert '"action=edit"' in explanation and "--follow-traps" in explanation
    assert edit not in site.requested_paths
    sitesift.crawl(site.url(), "--follow-traps")
    assert sitesift.list_paths() == ["/", edit]
    assert delete not in site.requested_paths
