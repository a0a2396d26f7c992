"""`why` and `status` report pages that are not searchable yet, and sites that are held back."""

from contextlib import closing

import msgspec
from index.index_builder import make_url, store_pages

from index_store.catalog.outcomes import INDEXED
from index_store.catalog.records import HeldBackSite, UrlRecord
from index_store.catalog.writer import CatalogWriter


def test_a_page_in_no_segment_is_pending(build_index, index_directory, run_cli):
    index = build_index({"same": "otter", "edited": "otter", "gone": "otter"})
    store_pages(index_directory, {"new": "heron", "edited": "heron", "gone": None})
    with closing(CatalogWriter(index_directory, "a test")) as catalog:
        catalog.start_crawl("{}")
        catalog.set_outcome(UrlRecord(catalog.allocate_url_id(), make_url("prefetched")), INDEXED)
        catalog.commit()
        assert "Wait" in index.why(make_url("new")).advice

    for name in ("new", "prefetched"):
        [diagnosis] = run_cli("why", make_url(name), "--json").objects
        assert diagnosis["outcome"] == "pending"
        assert "not yet searchable" in diagnosis["reason"]
        assert diagnosis["advice"].endswith("sitesift crawl")
    edited, same = index.why(make_url("edited")), index.why(make_url("same"))
    assert edited.outcome == "indexed" and "old text" in edited.reason
    assert (same.outcome, same.advice) == ("indexed", "")
    [status] = run_cli("status", "--json").objects
    assert status["outcomes"] == {"indexed": 2, "pending": 2, "gone": 1}
    assert status["unsearchable"] == status["pending"] == 2
    text = run_cli("status").stdout
    assert "2 pages stored, but not yet searchable" in text and "sitesift crawl" in text


def test_reindex_is_advised_if_no_crawl_is_unfinished(build_index, index_directory, run_cli):
    index = build_index({"old": "otter"})
    store_pages(index_directory, {"new": "heron"})
    assert index.status().advice.endswith("sitesift reindex")
    run_cli("reindex")
    assert index.why(make_url("new")).outcome == "indexed"
    assert (index.status().unsearchable, index.status().advice) == (0, "")


def test_status_lists_each_held_back_site(build_index, index_directory, run_cli):
    index = build_index({"page": "otter"})
    assert "held back" not in run_cli("status").stdout
    sites = [
        HeldBackSite(f"http://{host}", 3, "other", f"{host} is down.", f"Check {host}.")
        for host in ("a.test", "b.test")
    ]
    with closing(CatalogWriter(index_directory, "a test")) as catalog:
        catalog.set_meta("held_back_sites", sites)
        catalog.commit()
    assert [site.origin for site in index.status().held_back_sites] == [s.origin for s in sites]
    assert run_cli("status", "--json").objects[0]["held_back_sites"] == msgspec.to_builtins(sites)
    text = run_cli("status").stdout
    assert all(site.cause in text and site.remedy in text for site in sites)
