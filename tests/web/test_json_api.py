from xml.etree import ElementTree

import msgspec
import pytest
from support.command import get_path

from index_store.web import json_api


def get_paths(response):
    return {get_path(hit["url"]) for hit in response.json["hits"]}


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
def test_search_gives_the_json_of_the_command(server, crawled, rank):
    options = ("--rank", rank, "--full", "--limit", 3, "--offset", 1)
    [output] = crawled.run_json("search", "harvest", *options)
    served = server.get("/api/search", q="harvest", rank=rank, full=1, limit=3, offset=1).json
    assert len(served["hits"]) == 3
    assert served | {"took_ms": 0} == output | {"took_ms": 0}


def test_sort_by_date(server):
    hits = server.get("/api/search", q="after:1990", sort="date", full=1, limit=100).json["hits"]
    dates = [hit["last_modified"] for hit in hits]
    assert len(dates) > 50
    assert dates == sorted(dates, reverse=True)


def test_page_offers_a_suggestion_and_only_the_supported_rankings(server):
    page = server.get("/", q="Marvest", sort="date").text
    assert "Did you mean" in page
    assert '<option value="date" selected>' in page
    assert ("(BM25)" in page, "hybrid" in page) == (True, False)


def test_empty_parameters_take_their_defaults(server):
    assert len(server.get("/api/search?q=weather&limit=&offset=&rank=&full=").json["hits"]) == 10
    assert len(server.get("/api/search?q=weather&rank=vsm").json["hits"]) == 50
    assert server.get("/api/search?q=").json["total"] == 0


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"path": "/qui"}, {"/quince"}),
        ({"lang": "de"}, {"/de"}),
        ({"type": "text"}, {"/plain.txt"}),
        ({"site": "example.org"}, set()),
        ({"within": ["cider", "winter"]}, {"/apple"}),
    ],
)
def test_search_accepts_filters(server, filters, expected):
    assert get_paths(server.get("/api/search", q="harvest", **filters)) == expected


def test_an_unfinished_word_is_completed(server):
    assert server.get("/api/complete", q="late marm").json["completions"] == ["late marmalade"]
    assert server.get("/api/suggest", q="marm").json == ["marm", ["marmalade"]]
    assert get_paths(server.get("/api/search", q="marm", partial="true")) == {"/quince"}


def test_a_page_is_named_by_url_or_id(server, site, crawled):
    [output] = crawled.run_json("page", site.url("/apple"))
    assert server.get("/api/page", url=site.url("/apple")).json == output
    assert server.get("/api/page", id=output["id"]).json == output
    similar = get_paths(server.get("/api/similar", id=output["id"]))
    assert "/pear" in similar
    assert "/apple" not in similar


def test_each_response_matches_its_openapi_schema(server, site):
    described = server.get("/openapi.json").json
    assert described["servers"] == [{"url": server.origin}]
    examples = {"q": "pruning", "url": site.url("/apple"), "full": 1, "explain": 1}
    for endpoint in json_api.PUBLIC_ENDPOINTS + json_api.STATUS_ENDPOINTS:
        names = [each["name"] for each in described["paths"][endpoint.path]["get"]["parameters"]]
        response = server.get(endpoint.path, **{name: examples.get(name, "") for name in names})
        query_text = msgspec.json.decode(response.text, type=endpoint.response_type)
        assert msgspec.json.decode(msgspec.json.encode(query_text)) == response.json, endpoint.path


def test_openapi_lists_only_the_supported_rankings(server):
    assert server.list_openapi_ranks() == ["bm25", "vsm"]


def test_opensearch_urls_are_served(server):
    description = ElementTree.fromstring(server.get("/opensearch.xml").text)
    templates = [url.get("template") for url in description.findall("{*}Url")]
    assert len(templates) == 2
    for template in templates:
        route = template.removeprefix(server.origin).format(searchTerms="marm")
        assert "marmalade" in server.get(route).text.lower()


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("/api/search", 400, "`q` is missing"),
        ("/api/search?q=a&limit=-1", 400, "`limit`"),
        ("/api/search?q=a&limit=101", 400, "to 100"),
        ("/api/search?q=a&offset=%C2%B2", 400, "`offset`"),
        ("/api/search?q=a&offset=" + "9" * 4000, 400, "`offset`"),
        ("/api/search?q=a&rank=best", 400, "bm25 or vsm"),
        ("/api/search?q=a&rank=hybrid", 400, "--semantic"),
        ("/api/search?q=a&sort=size", 400, "relevance or date"),
        ("/api/search?q=after:2026-13-01", 400, "is not a date"),
        ("/api/search?q=a&full=perhaps", 400, "`full`"),
        ("/api/search?q=" + "a" * 5000, 400, "4,096"),
        ("/api/search?q=a" + "".join(f"&within={n}" for n in range(9)), 400, "`within`"),
        ("/api/page", 400, "`url` or `id`"),
        ("/api/page?id=99999", 404, "99999"),
        ("/api/similar?url=mailto:a", 400, "not a web address"),
        ("/api/nothing", 404, "nothing at this address"),
        ("/?q=a&limit=51", 400, "from 1 to 50"),
        ("/?q=a&limit=0", 400, "from 1 to 50"),
        ("/keywords/search", 400, "No keyword is selected"),
        ("/static/../app.py", 404, "nothing at this address"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_request_error_states_the_cause(server, route, status, cause):
    response = server.get(route)
    assert response.status == status
    assert cause in (response.json["error"] if route.startswith("/api") else response.text)


@pytest.mark.parametrize(
    "unusual_text", ["%00", "%ff%fe", "%ed%a0%80", "%22((", "+", "*", "//[", "1"]
)
def test_unusual_text_in_any_parameter_causes_no_server_error(server, unusual_text):
    routes = [endpoint.path for endpoint in json_api.PUBLIC_ENDPOINTS + json_api.STATUS_ENDPOINTS]
    routes += ["/", "/page", "/keywords", "/keywords/search", "/status"]
    names = ["q", "url", "similar", "prefix", "stem", "site", "path", "lang", "type", "within"]
    for route in routes:
        for name in names:
            fields = "&".join(
                f"{key}={value}" for key, value in {"q": "a", name: unusual_text}.items()
            )
            assert server.get(f"{route}?{fields}").status < 500, (route, name)


def test_similar_takes_the_filters_of_search(server, site):
    hits = server.get("/api/similar", url=site.url("/apple"), path="/pear").json["hits"]
    assert [hit["url"] for hit in hits] == [site.url("/pear")]


def test_any_origin_may_load_the_static_files(server):
    for route in ("/embed.js", "/static/status.js"):
        assert server.get(route).headers["Access-Control-Allow-Origin"] == "*"
