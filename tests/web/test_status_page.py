import sqlite3
from contextlib import closing

import pytest
from index.index_builder import make_url, store_pages
from support.site import StubResponse, make_page

from index_store.catalog.records import HeldBackSite
from index_store.catalog.writer import CatalogWriter


def test_only_status_routes_show_held_back_sites_and_unsearchable_pages(sitesift, start_server):
    store_pages(sitesift.index, {"new": "heron"})
    site = HeldBackSite("http://a.test", 3, "other", "a.test says <b>down</b>.", "Check it.")
    with closing(CatalogWriter(sitesift.index, "a test")) as catalog:
        catalog.set_meta("held_back_sites", [site])
        catalog.commit()
    server = start_server()
    text = server.get("/status").text
    assert "a.test says &lt;b&gt;down" in text and site.remedy in text
    assert "1 page stored, but not yet searchable" in text
    assert server.get("/api/status").json["held_back_sites"][0]["cause"] == site.cause
    assert server.get(f"/api/why?url={make_url('new')}").json["outcome"] == "pending"
    assert "HeldBackSite" in server.get("/openapi.json").text
    public_server = start_server("--no-status")
    assert [public_server.get(path).status for path in ("/status", "/api/status")] == [404, 404]


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "Via", "X-Real-IP"])
def test_status_is_hidden_from_forwarded_requests(server, header):
    headers = {header: "proxy"}
    for route in ("/status", "/api/status", "/api/why?url=x", "/api/broken"):
        assert server.get(route, headers).status == 404
    for route in ("/?q=zzzz", "/nothing", "/openapi.json"):
        assert "/status" in server.get(route).text
        assert "/status" not in server.get(route, headers).text


def test_page_api_and_commands_agree(tab, serve, sitesift, start_server, crawled):
    paths = [f"/page/{number}" for number in range(15)]
    site = serve(
        {
            "/": make_page("Home", "home", [*paths, "/forbidden"]),
            "/old": StubResponse(status=301, headers={"Location": "/missing"}),
            "/forbidden": StubResponse(status=403),
            **{path: make_page(path, f"text of {path}", ["/old"]) for path in paths},
        }
    )
    sitesift("crawl", site.url())
    server = start_server()
    links = {link["url"]: link for link in server.get("/api/broken").json}
    assert links.keys() == {site.url("/old"), site.url("/forbidden")}
    assert site.url("/missing") in links[site.url("/old")]["reason"]
    assert f"{site.url('/old')}\tit leads to" in sitesift("broken").stdout
    for path in ("/page/3", "page/3"):
        assert server.get("/api/why", url=path).json["outcome"] == "indexed"
    assert site.url("/unlinked") in sitesift("why", "/unlinked").stdout
    status = server.get("/api/status").json
    failed_count = status["crawl"]["progress"]["failed"]
    assert failed_count == status["outcomes"]["failed"] + status["outcomes"]["gone"]

    tab.goto(f"{server.origin}/status?url=/page/3")
    assert "indexed" in tab.inner_text("#explanation")
    assert tab.inner_text("dt:text('Failed in this crawl') + dd") == str(failed_count)
    tab.get_by_text("12 more").click()
    assert tab.locator("#broken a[href*='/page/']:visible").count() == 15

    combined = start_server("--index", sitesift.index, "--index", crawled.index)
    members = combined.get("/api/status").json["indexes"]
    assert [member["crawl"]["state"] for member in members] == ["finished"] * 2
    assert members[1]["name"] in combined.get("/status").text


def test_a_resumed_crawl_counts_only_its_running_time(tab, serve, sitesift, start_server):
    sitesift("crawl", serve({"/": make_page("Home", "home")}).url())
    with closing(sqlite3.connect(sitesift.index / "catalog.sqlite")) as database, database:
        database.execute(
            "UPDATE crawls SET state = 'interrupted', started_at = started_at - 86400, "
            "progress = json_set(progress, '$.seconds', 1000, '$.fetched', 5000)"
        )
    assert "Resuming" in sitesift("crawl").stderr
    server = start_server()
    crawl = server.get("/api/status").json["crawl"]
    rate = crawl["progress"]["rate"]
    assert 1000 <= crawl["seconds"] < 86400
    assert rate == pytest.approx(5000 / crawl["seconds"], abs=0.1)
    assert f"{rate:g} a second" in sitesift("status").stdout
    tab.goto(f"{server.origin}/status")
    assert tab.inner_text("dt:text('URLs a second') + dd") == str(rate)
