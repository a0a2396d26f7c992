import re
import threading
from urllib.parse import quote

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from support.command import wait_until
from support.site import make_page

TITLES = ".hit .title"


def get_search_box(tab):
    return tab.get_by_role("searchbox", name="Search")


def get_link(tab, name):
    return tab.get_by_role("link", name=name)


def expect_titles(tab, *titles):
    expect(tab.locator(TITLES)).to_have_count(len(titles))
    for title in titles:
        expect(tab.locator(TITLES, has_text=title)).to_be_visible()


def test_results_and_completions_appear_as_you_type(tab):
    tab.goto("/")
    get_search_box(tab).press_sequentially("marm")
    expect_titles(tab, "Quinces")
    tab.get_by_role("list", name="Completions").get_by_role("link", name="marmalade").click()
    expect(get_search_box(tab)).to_have_value("marmalade")
    expect(tab).to_have_url("/?q=marmalade")
    expect(tab.get_by_role("status")).to_have_text("1 result")


def test_stale_response_never_replaces_a_newer_one(tab):
    tab.goto("/")
    # Delay a response that has already arrived, so that aborting cannot cancel it.
    tab.evaluate("""() => {
        const real = fetch;
        window.fetch = async (...args) => {
            window.fetch = real;
            const text = await (await real(...args)).text();
            await new Promise((resume) => {
                window.release = resume;
                document.body.classList.add("held");
            });
            return new Response(text);
        };
    }""")
    get_search_box(tab).fill("perry")
    tab.wait_for_selector(".held")
    get_search_box(tab).fill("marmalade")
    expect_titles(tab, "Quinces")
    tab.evaluate("async () => { release(); await (await fetch('/health')).text(); }")
    assert tab.locator(TITLES).all_inner_texts() == ["Quinces"]
    assert "marmalade" in tab.url


def test_back_forward_and_reload_keep_the_query(tab):
    tab.goto("/?q=perry")
    get_search_box(tab).press("Control+a")
    get_search_box(tab).press_sequentially("marmalade", delay=100)
    expect(tab).to_have_url(re.compile("q=marmalade&"))
    tab.go_back()
    expect(get_search_box(tab)).to_have_value("perry")
    expect_titles(tab, "Pears")
    tab.go_forward()
    expect_titles(tab, "Quinces")
    tab.reload()
    expect(get_search_box(tab)).to_have_value("marmalade")
    expect_titles(tab, "Quinces")


def test_it_works_with_scripts_off(browser, server):
    with browser.new_context(java_script_enabled=False, base_url=server.origin) as context:
        tab = context.new_page()
        tab.goto("/")
        get_search_box(tab).fill("weather")
        get_search_box(tab).press("Enter")
        get_link(tab, "Next").click()
        expect(tab.locator(".count")).to_contain_text("11–20 of 60")
        get_link(tab, "Keywords").click()
        tab.get_by_role("button", name="q", exact=True).click()
        tab.get_by_role("checkbox", name="quinc").check()
        tab.get_by_role("button", name="Search for").click()
        expect_titles(tab, "Quinces")


def test_result_shows_the_page_metadata(tab, site):
    tab.goto("/?q=winter")
    hit = tab.locator(".hit")
    expect(hit.locator(".title")).to_have_attribute("href", site.url("/apple#cut"))
    expect(hit.locator(".url")).to_have_attribute("href", site.url("/apple"))
    expect(get_link(hit, "Pruning")).to_have_attribute("href", site.url("/apple#cut"))
    expect(hit.locator("mark")).to_have_text("winter")
    expect(hit).to_contain_text(re.compile(r"Score \d\.\d+ · modified 2025-03-04 · \d+ bytes"))
    expect(hit.locator(".stems li")).to_have_count(5)
    expect(hit.locator(".stems")).to_contain_text("cider 3")
    hit.get_by_text("1 parent, 1 child link").click()
    expect(hit.locator(".links a:visible")).to_have_text([site.url(), site.url("/pear")])


def test_long_link_list_is_collapsed_and_reachable(tab):
    tab.goto("/?q=welcome")
    expect(tab.locator(".links a:visible")).to_have_count(0)
    tab.locator(".hit summary").click()
    expect(tab.locator(".links a:visible")).to_have_count(10)
    get_link(tab, "All 67 child links").click()
    expect(tab.locator("#child a")).to_have_count(67)


def test_paging_and_the_choice_of_ranking(tab, server):
    tab.goto("/?q=weather")
    tab.get_by_text("Filters").click()
    tab.get_by_label("Results a page").select_option("50")
    expect(tab.locator(TITLES)).to_have_count(50)
    get_link(tab, "Next").click()
    expect(tab.locator(".count")).to_contain_text("51–60 of 60")
    tab.get_by_label("Ranking").select_option("vsm")
    [best, *_] = server.get("/api/search", q="weather", rank="vsm").json["hits"]
    expect(tab.locator(".count")).to_contain_text("1–50 of 60")
    expect(tab.locator(".hit").first).to_contain_text(f"Score {best['score']:.3f}")


def test_filters_apply_and_the_empty_state_clears_them(tab):
    tab.goto("/?q=harvest")
    tab.get_by_text("Filters").click()
    tab.get_by_label("Site").select_option(index=1)
    expect(tab).to_have_url(re.compile("site=127.0.0.1"))
    tab.get_by_label("Path").fill("/qu")
    expect_titles(tab, "Quinces")
    tab.get_by_label("Path").clear()
    tab.get_by_label("Language").select_option("de")
    expect_titles(tab, "Ernte")
    tab.get_by_label("Type").select_option("text")
    expect(tab.get_by_role("heading", name="No results for “harvest”")).to_be_visible()
    get_link(tab, "Search all pages").click()
    expect(tab.locator(TITLES)).to_have_count(4)
    expect(tab.get_by_label("Language")).to_have_value("")


def test_typo_is_corrected_and_a_partial_word_is_not(tab):
    tab.goto("/?q=marmelade")
    expect(tab.locator(".notice a")).to_have_text("marmalade")
    tab.goto("/?q=marmal")
    expect_titles(tab, "Quinces")
    expect(tab.locator(".notice")).to_have_count(0)


def test_similar_pages(tab):
    tab.goto("/?q=winter")
    get_link(tab, "Similar pages").click()
    expect(tab.locator(".notice")).to_contain_text("Pages like Apples")
    expect(tab.locator(TITLES, has_text="Pears")).to_be_visible()
    expect(tab.locator(TITLES, has_text="Apples")).to_have_count(0)
    tab.get_by_text("Filters").click()
    tab.get_by_label("Path").fill("/qu")
    expect_titles(tab, "Quinces")
    expect(tab.locator(".notice")).to_contain_text("Pages like Apples")


def test_active_filters_are_visible_and_removed_individually(tab):
    tab.goto("/?q=harvest&lang=de&type=text&sort=date&log=1")
    expect(tab.get_by_label("Language")).to_be_hidden()
    expect(tab.locator("[href*='log=']")).to_have_count(0)
    expect(tab).not_to_have_url(re.compile("log="))
    get_link(tab, "Remove Type: text").click()
    expect_titles(tab, "Ernte")
    get_link(tab, "Remove Language: de").click()
    expect(tab.locator(TITLES)).to_have_count(4)
    expect(tab.locator("#active-filters a")).to_have_text([re.compile("Newest first")])


def test_selected_keywords_survive_filtering_and_are_searched(tab):
    tab.goto("/keywords")
    tab.get_by_role("button", name="Next").click()
    expect(tab.get_by_role("button", name="Previous")).to_be_visible()
    # The first stem doesn't stem to itself, and is selected by a whole word.
    for text, stem in (("accelerates", "acceler"), ("marm", "marmalad")):
        tab.get_by_label("Stems that start with").fill(text)
        expect(tab.locator(".checkbox-list span")).to_have_text([stem])
        tab.get_by_role("checkbox", name=stem).check()
    tab.get_by_role("button", name="Search for 2 selected").click()
    expect(get_search_box(tab)).to_have_value(re.compile("accelerates"))
    expect_titles(tab, "Pears", "Quinces")
    expect(tab.get_by_label("Ranking")).to_have_value("vsm")


def test_history_reopens_merges_narrows_and_clears(tab):
    tab.goto("/?q=harvest&path=/quince")
    tab.goto("/")
    get_search_box(tab).fill("cid")
    expect_titles(tab, "Apples", "Pears")
    get_link(tab, "History").click()
    expect(tab.locator(".reopen")).to_have_text(["cid", "harvest"])
    tab.locator(".reopen").last.click()
    expect_titles(tab, "Quinces")

    get_link(tab, "History").click()
    for query in ("cid", "harvest"):
        tab.get_by_label(f"Merge {query}").check()
    tab.get_by_role("button", name="Merge results").click()
    expect_titles(tab, "Apples", "Pears", "Quinces")

    get_link(tab, "History").click()
    get_link(tab, "Search within cid").click()
    get_search_box(tab).fill("harvest")
    expect_titles(tab, "Apples")
    get_link(tab, "Remove Within: cid").click()
    expect(tab.locator(TITLES)).to_have_count(4)

    get_link(tab, "History").click()
    tab.get_by_role("button", name="Clear history").click()
    tab.reload()
    expect(tab.get_by_text("No searches yet")).to_be_visible()
    assert tab.context.cookies() == []


@pytest.mark.parametrize("queries", [("NOT weather", "day7"), ("harvest -cider", '"perry')])
def test_history_merge_is_the_union(tab, server, queries):
    expected = set()
    for query in queries:
        tab.goto(f"/?q={quote(query)}")
        expected |= {hit["url"] for hit in server.get("/api/search", q=query).json["hits"]}
    tab.goto("/history")
    for checkbox in tab.get_by_role("checkbox").all():
        checkbox.check()
    tab.get_by_role("button", name="Merge results").click()
    expect(tab.locator(".hit")).to_have_count(len(expected))
    assert set(tab.locator(".hit .url").all_inner_texts()) == expected
    get_link(tab, "History").click()
    expect(tab.locator(".reopen").first).to_have_text(" or ".join(reversed(queries)))


def test_search_that_was_read_is_kept_for_back_and_history(tab):
    tab.goto("/")
    get_search_box(tab).fill("perry")
    wait_until(lambda: tab.evaluate("localStorage.length"))
    get_search_box(tab).fill("marmalade")
    expect_titles(tab, "Quinces")
    tab.go_back()
    expect_titles(tab, "Pears")
    get_link(tab, "History").click()
    expect(tab.locator(".reopen", has_text="perry")).to_be_visible()


def test_keyboard_navigation(tab):
    tab.goto("/?q=cider")
    for key in ("/", "ArrowDown", "Escape"):
        tab.keyboard.press(key)
    expect(get_search_box(tab)).to_be_focused()
    for key in ("ArrowDown", "ArrowDown", "ArrowUp"):
        tab.keyboard.press(key)
    expect(tab.locator(TITLES).first).to_be_focused()
    tab.keyboard.press("Enter")
    expect(tab).to_have_title("Apples")


def test_markup_in_pages_and_queries_stays_text(tab, site):
    markup = "<img src=x onerror=alert(1)>"
    query = quote(f'mischief ">{markup}')
    for route in (f"/?q={query}&within={query}", f"/page?url={site.url('/hostile')}", "/history"):
        tab.goto(route)
        expect(tab.locator("main")).to_contain_text(markup)
        expect(tab.locator("main img, main script")).to_have_count(0)


def test_unreachable_server_is_reported(tab):
    tab.goto("/")
    tab.route("**/?q=*", lambda route: route.abort())
    get_search_box(tab).fill("cider")
    expect(tab.locator("#error-notice")).to_contain_text("can’t be reached")


def test_status_lists_broken_links_and_diagnoses_a_url(tab, site):
    tab.goto("/status")
    expect(tab.locator("#broken")).to_contain_text(site.url("/missing"))
    tab.get_by_label("URL", exact=True).fill(site.url("/missing"))
    tab.get_by_role("button", name="Explain").click()
    expect(tab.locator("#explanation")).to_contain_text("404")


def test_status_follows_a_running_crawl(tab, serve, sitesift, start_server):
    release = threading.Event()
    site = serve({"/": make_page("Home", "start", ["/slow", "/missing"])})
    site.pages["/slow"] = lambda handler: release.wait(60) and make_page("Slow", "end")
    sitesift.start("crawl", site.url())
    wait_until(lambda: "/slow" in site.requested_paths)
    tab.goto(start_server().origin + "/status")
    expect(tab.locator("#progress")).to_contain_text("Crawl running")
    for chart in ("pages", "rate"):
        line = tab.locator(f"[data-chart={chart}] polyline")
        expect(line).to_have_attribute("points", re.compile(r"\d \d"))
    release.set()
    expect(tab.locator("#progress")).to_contain_text("Crawl finished")
    expect(tab.get_by_role("row", name="indexed")).to_contain_text("2")
    expect(tab.locator("#broken")).to_contain_text("/missing")


def make_host_page(server, body=""):
    script = f'<script src="{server.origin}/embed.js" defer></script>'
    return f'<!doctype html><html lang="en"><title>Host</title>{script}<main>{body}</main>'


def test_one_script_tag_puts_a_dialog_on_a_site(tab, site, server):
    site.pages["/host"] = make_host_page(server)
    tab.goto(site.url("/host"))
    expect(tab.get_by_role("button", name="Search")).to_be_visible()
    tab.keyboard.press("Control+k")
    tab.keyboard.type("marm")
    expect(tab.locator("mark")).to_have_text("Marmalade")
    tab.get_by_role("combobox").fill("mischief")
    expect(tab.get_by_role("option")).to_contain_text("<img src=x")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("dialog")).to_be_hidden()
    tab.keyboard.press("Control+k")
    tab.keyboard.type("cider")
    expect(tab.get_by_role("option")).to_have_count(2)
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(tab).to_have_title("Pears")


def test_the_dialog_gets_nothing_on_a_site_that_is_not_allowed(tab, serve, server):
    tab.goto(serve({"/": make_host_page(server, "<button data-sitesift>Find</button>")}).url())
    tab.get_by_role("button", name="Find").click()
    tab.keyboard.type("cider")
    expect(tab.get_by_role("status")).to_contain_text("can’t be reached")


def find_serious_violations(tab):
    findings = Axe().run(tab).response["violations"]
    return [
        (finding["id"], finding["nodes"][0]["html"])
        for finding in findings
        if finding["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 340)])
def test_each_view_is_accessible_responsive_and_same_origin(tab, site, server, scheme, width):
    tab.emulate_media(color_scheme=scheme)
    tab.set_viewport_size({"width": width, "height": 800})
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    views = ["/", "/?q=pruning+welcome+mil&within=orchard+winter", "/?q=weather&limit=2&offset=4"]
    views += ["/?q=zzzz", "/history", "/keywords?prefix=p&stem=cider", "/page?id=2", "/nothing"]
    for view in [*views, f"/status?url={site.url('/missing')}"]:
        tab.goto(view)
        tab.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        assert find_serious_violations(tab) == [], view
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, view
    assert all(url.startswith(server.origin) for url in requested)

    site.pages["/host"] = make_host_page(server)
    tab.goto(site.url("/host"))
    tab.get_by_role("button", name="Search").click()
    tab.keyboard.type("weather")
    expect(tab.get_by_role("option")).to_have_count(8)
    assert find_serious_violations(tab) == []
