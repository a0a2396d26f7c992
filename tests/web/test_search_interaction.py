"""The behaviour that the simple page and the dialog share, and their options."""

import json
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from index.index_builder import write_index
from playwright.sync_api import Locator, expect
from support.command import Sitesift
from support.site import Site, StubResponse, make_page

from index_store.web.rendering import get_direction

FILLER = "<p>Unrelated filler text.</p>" * 200
ARABIC = "Python لغة برمجة سهلة التعلم"
SEARCH_REQUEST = re.compile(r"[?&]q=")


@pytest.fixture(scope="module")
def manual():
    pages = {
        "/strings": f'<title>Strings</title>{FILLER}<h2 id="split">Splitting</h2>'
        f'<p id="split-text">Use str.split on text.</p>{FILLER}',
        "/flat": f"<title>Flat</title>{FILLER}<p>A well-known <b>makedirs</b>, too.</p>{FILLER}",
        "/v1/json": make_page("Old JSON", "The json decoder of long ago."),
        "/v2/codec": make_page("New JSON", "Serialize to json with an encoder."),
        "/arabic": make_page(ARABIC, ARABIC),
        "/chinese": make_page("网络", "网络设置"),
        "/notes.txt": StubResponse("Plain json notes.", content_type="text/plain"),
    }
    pages["/v2/install"] = pages["/v1/install"] = make_page("Setup", "Unpack the tarball. " * 30)
    site = Site({"/": make_page("Manual", "Contents.", list(pages)), **pages})
    yield site
    site.close()


@pytest.fixture(scope="module")
def server(manual, server, tmp_path_factory):
    sitesift = Sitesift(tmp_path_factory.mktemp("manual"))
    sitesift("crawl", manual.url(), "--pin", f"handbook={manual.url('/arabic')}")
    write_index(
        extra_index := tmp_path_factory.mktemp("blog") / "blog", {"post": "handbook"}
    ).close()
    indexes = ("--index", sitesift.index, "--index", extra_index)
    yield type(server)(sitesift, *indexes, "--simple", "--allow-origin", manual.origin)
    sitesift.close()


def open_host_page(tab, manual, server, attributes="", head=""):
    """Open a page with the button and the Content-Security-Policy that the docs advise."""
    docs = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    button = re.search(r"<button data-sitesift.*?</p>", docs, re.DOTALL)[0]
    sources = "".join(
        f"; {kind}-src 'self' {server.origin}" for kind in ("script", "style", "img", "connect")
    )
    manual.pages["/host"] = StubResponse(
        f'<!doctype html><html lang="en"><title>Host</title>{head}'
        f'<script src="{server.origin}/embed.js" {attributes} defer></script>{button}',
        headers={"Content-Security-Policy": f"default-src 'none'{sources}"},
    )
    tab.goto(manual.url("/host"))


def open_dialog(tab):
    expect(tab.locator("sitesift-search")).to_be_attached()
    tab.get_by_role("button", name="Search").click()
    return tab.get_by_role("combobox")


class SearchUi(NamedTuple):
    box: Locator
    hits: Locator


@pytest.fixture(params=["page", "dialog"])
def ui(request, tab, manual, server):
    if request.param == "page":
        tab.goto("/")
        return SearchUi(tab.get_by_role("searchbox"), tab.locator(".hit .title"))
    open_host_page(tab, manual, server)
    return SearchUi(open_dialog(tab), tab.get_by_role("option"))


def test_click_opens_the_section(tab, ui):
    ui.box.fill("str.split")
    ui.hits.first.click()
    expect(tab.get_by_text("Use str.split")).to_be_in_viewport()
    expect(tab).to_have_title("Strings")


def test_keys_wait_for_the_current_results_and_open_the_text_fragment(tab, ui):
    ui.box.fill("json")
    expect(ui.hits).to_have_count(3)
    routes = []
    tab.route(SEARCH_REQUEST, lambda route: routes.append(route), times=1)
    with tab.expect_request(re.compile("q=makedirs")):
        ui.box.fill("makedirs")
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    routes[0].continue_()
    expect(tab).to_have_title("Flat")
    expect(tab.get_by_text("makedirs")).to_be_in_viewport()


def test_hung_server_shows_waiting_then_a_timeout_then_recovers(tab, ui):
    ui.box.fill("json")
    expect(ui.hits).to_have_count(3)
    tab.clock.install()
    tab.route(re.compile("q=makedirs"), lambda route: None, times=1)
    ui.box.fill("makedirs")
    expect(tab.get_by_role("status")).to_have_text("Searching…")
    tab.clock.fast_forward(10_000)
    expect(tab.get_by_role("status")).to_contain_text("taking too long")
    expect(ui.hits).to_have_count(0)
    tab.keyboard.press("Enter")
    expect(ui.hits).to_contain_text(["Flat"])


def test_proxy_error_page_is_reported(tab, ui):
    tab.route(SEARCH_REQUEST, lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    ui.box.fill("json")
    expect(tab.get_by_role("status")).to_contain_text("can’t be reached")


def test_shortcut_works_on_any_layout(tab, ui):
    for key, code, expected in [
        ("K", "KeyK", True),  # Caps Lock
        ("л", "KeyK", True),  # Russian
        ("k", "KeyV", True),  # Dvorak
        ("t", "KeyK", False),
    ]:
        tab.keyboard.press("Escape")
        ui.box.or_(tab.locator("body")).last.blur()
        event = {"key": key, "code": code, "ctrlKey": True}
        tab.locator("body").dispatch_event("keydown", event)
        expect(tab.locator("input:focus")).to_have_count(int(expected))


def test_direction_follows_most_words(tab, ui):
    ui.box.fill(ARABIC)
    expect(ui.box).to_have_css("direction", "rtl")
    expect(tab.locator("mark").first).to_have_css("direction", "rtl")
    assert get_direction("The word سلام means peace") == "ltr"


def test_keys_during_composition_belong_to_the_input_method(tab, ui):
    ui.box.fill("json")
    expect(ui.hits).to_have_count(3)
    ui.box.select_text()
    session = tab.context.new_cdp_session(tab)
    session.send(
        "Input.imeSetComposition", {"text": "json", "selectionStart": 4, "selectionEnd": 4}
    )
    for key in ("ArrowDown", "Enter"):
        event = {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229}
        session.send("Input.dispatchKeyEvent", event)
    expect(ui.box).to_be_focused()
    session.send("Input.insertText", {"text": "网络"})
    expect(ui.hits).to_contain_text(["网络"])
    expect(ui.box).to_have_value("网络")


def test_hits_show_pins_indexes_and_other_versions(tab, ui):
    hits = tab.locator(".hit, [role=option][id]")
    ui.box.fill("handbook")
    expect(hits).to_contain_text(["Pinned", "blog"])
    ui.box.fill("tarball")
    expect(hits).to_contain_text(["1 other version"])


def get_fields(request):
    return dict(parse_qsl(urlsplit(request.url).query))


def test_page_logs_only_read_and_submitted_searches(tab, server):
    html = server.get("/").text.replace('role="search"', 'role="search" data-query-log')
    tab.route(server.origin + "/", lambda route: route.fulfill(body=html, content_type="text/html"))
    requests = []
    tab.on("request", lambda request: requests.append(get_fields(request)))
    tab.goto("/")
    with tab.expect_request(re.compile("log=1")):
        tab.get_by_role("searchbox").fill("json")
    tab.get_by_text("Filters").click()
    tab.get_by_label("Type").select_option("text")
    expect(tab.locator(".hit")).to_have_count(1)
    tab.get_by_role("searchbox").fill("notes")
    tab.keyboard.press("Enter")
    expect(tab).to_have_url("/?q=notes&type=text")
    tab.go_back()
    expect(tab.get_by_role("searchbox")).to_have_value("json")
    assert [fields for fields in requests if "q" in fields and fields.get("log") != "0"] == [
        {"q": "json", "partial": "1", "log": "1", "limit": "0"},
        {"q": "notes", "type": "text"},
    ]


def test_dialog_applies_the_host_filters_and_colours_and_logs(tab, manual, server):
    manual.pages["/host.css"] = StubResponse(
        ":root { --sitesift-accent: rgb(0, 90, 0); }", content_type="text/css"
    )
    stylesheet = '<link rel="stylesheet" href="/host.css">'
    open_host_page(tab, manual, server, 'data-path="/v2/"', stylesheet)
    with tab.expect_request(re.compile("log=1")) as logged:
        open_dialog(tab).fill("json")
    expected = {"q": "json", "partial": "1", "path": "/v2/", "log": "1", "limit": "0"}
    assert get_fields(logged.value) == expected
    expect(tab.locator("strong")).to_have_text(["New JSON"])
    expect(tab.locator("strong")).to_have_css("color", "rgb(0, 90, 0)")
    expect(tab.get_by_text("Search is unavailable")).to_be_hidden()
    expect(tab.get_by_text("All results")).to_have_attribute("href", re.compile("path=%2Fv2"))


def test_dialog_logs_a_submitted_search_with_no_hits(tab, manual, server):
    tab.clock.install(time=0)
    open_host_page(tab, manual, server)
    search_box = open_dialog(tab)
    tab.clock.pause_at(3600)  # the dwell timer must not log the search
    search_box.fill("qqzzxxy")
    tab.clock.run_for(100)
    expect(tab.get_by_text("No results for")).to_be_visible()
    with tab.expect_request(re.compile("q=qqzzxxy.*log=1")):
        tab.keyboard.press("Enter")


@pytest.mark.parametrize("path", ["/embed.js", "/static/dialog.js"])
def test_assets_have_one_allow_origin_header(server, path):
    response = server.get(path, {"Origin": "https://example.org"})
    assert response.headers.get_all("Access-Control-Allow-Origin") == ["*"]


def test_documented_button_reports_that_the_script_did_not_load(tab, manual, server):
    tab.route("**/embed.js", lambda route: route.abort())
    open_host_page(tab, manual, server)
    tab.get_by_role("button", name="Search").click()
    expect(tab.get_by_text("Search is unavailable")).to_be_visible()


def test_simple_page_shows_no_internals(tab, server):
    tab.set_viewport_size({"width": 340, "height": 800})
    tab.goto("/?q=json")
    expect(tab.locator(".hit time")).to_have_count(3)
    expect(tab.locator(".hit", has_text="notes.txt").locator(".badge").first).to_have_text("TEXT")
    expect(tab.locator(".url", has_text="codec")).to_have_text(re.compile(r"\d . v2 . codec$"))
    assert not re.search("Score|stems|parent|Similar|Keywords|History|Status", tab.content())
    impacts = {finding["impact"] for finding in Axe().run(tab).response["violations"]}
    assert not impacts & {"serious", "critical"}
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
    for route in ("/page?id=1", "/keywords", "/keywords/search?stem=json", "/history"):
        assert server.get(route).status == 404


@pytest.mark.parametrize(
    "parameters",
    [
        {"limit": "000000000000000000005000"},
        {"any_of": "json"},
        {"any_of": '[{"query": 1}]'},
        {"all_of": json.dumps([{}] * 65)},
        {"any_of": '[{"within":' * 300 + "[]" + "}]" * 300},
    ],
)
def test_invalid_parameter_is_named(server, parameters):
    for route in ("/", "/api/search"):
        response = server.get(route, q="json", **parameters)
        assert response.status == 400
        assert next(iter(parameters)) in response.text
