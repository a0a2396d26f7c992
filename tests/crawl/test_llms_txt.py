"""A site's llms.txt, and the Markdown twins of its pages."""

import threading

import pytest
from support.command import wait_until
from support.crawling import block_until_set, make_article, make_text_response, make_word
from support.site import StubResponse, make_page

from crawler.extract.llms_txt import read_llms_txt
from crawler.extract.page import RawContent


def make_text(key):
    return " ".join(make_word((key, number)) for number in range(30))


def make_html(key, *links, head=""):
    return make_page(f"{key} | Site", make_text(key), links, head)


def make_markdown(key):
    body = f"# {key}\n\n> See the documentation index.\n\n*{make_text(key)}*\n"
    return StubResponse(body, content_type="text/markdown")


def make_llms_txt(*links):
    return make_text_response("# Site\n\n" + "".join(f"- [Page]({url}): note\n" for url in links))


def test_every_link_syntax_is_read():
    text = (
        '# Site\n- [A](a.md "title"): see https://a.test/bare.\n- [B](</b c>)\n'
        "- [C](/c_(d)?x=1&amp;y=2)\n[d]: /d\n```\n[E](/code)\n```\n"
        "[Mail](mailto:a@a.test) [API](api/llms.txt) [All](llms-full.txt)"
    )
    source = RawContent("https://a.test/docs/llms.txt", "text/plain", text.encode())
    paths = ["/docs/a.md", "/bare", "/b%20c", "/c_(d)?x=1&y=2", "/d"]
    expected = [f"https://a.test{path}" for path in paths], ["https://a.test/docs/api/llms.txt"]
    assert read_llms_txt(source) == expected


def test_html_pages_are_the_hits_until_they_are_removed(serve, sitesift):
    twins = {
        "/a.md": "/a",
        "/b.md": "/b/",
        "/c.md": "/c.html",
        "/d.html.md": "/d.html",
        "/e/index.md": "/e/",
        "/f/index.html.md": "/f/",
        "/linked.md": "/linked",
        "/raw/7?format=md": "/declared",
    }
    site = serve({path: make_html(path) for path in twins.values()})
    site.pages |= {twin: make_markdown(path) for twin, path in twins.items()}
    alternate = '<link rel="alternate" type="text/markdown" href="/raw/7?format=md">'
    site.pages |= {
        "/": make_html("/", "/linked.md", "/declared", "/other", "/llms.txt", "/llms-full.txt"),
        "/declared": make_html("/declared", head=alternate),
        "/other": make_html("/other"),
        "/other.md": make_markdown("unrelated"),
        "/alone.md": make_markdown("alone"),
        "/llms.txt": make_llms_txt(*twins, "/other.md", "/alone.md"),
        "/llms-full.txt": make_text_response(make_text("/a") + make_text("/b/")),
    }
    expected = {"/", "/other", "/other.md", "/alone.md", *twins.values()}
    for _ in range(2):
        assert " 0 removed, 0 failed" in sitesift.crawl(site.url())
        assert set(sitesift.list_paths()) == expected
    for twin, path in twins.items():
        assert sitesift.search_paths(make_word((path, 3))) == [path]
        assert sitesift.get_outcome(site.url(twin)) == "duplicate"
    assert sitesift.get_outcome(site.url("/alone")) == "unknown"
    assert sitesift.get_outcome(site.url("/llms.txt")) == "unsupported"

    del site.pages["/a"]
    sitesift.crawl()
    assert set(sitesift.list_paths()) == expected - {"/a"} | {"/a.md"}
    site.pages["/a"] = make_html("/a")
    sitesift.crawl()
    assert set(sitesift.list_paths()) == expected


def test_a_crawl_that_resumes_after_fetching_a_twin_gives_one_hit(serve, sitesift):
    released = threading.Event()
    site = serve({"/": make_html("/"), "/llms.txt": make_llms_txt("/a.md")})
    site.pages |= {"/a.md": make_markdown("a"), "/a": block_until_set(released, make_html("a"))}
    process = sitesift.start("crawl", site.url())
    wait_until(lambda: "/a" in site.requested_paths)
    process.terminate()
    assert process.wait(60) == 130
    released.set()
    assert "Resuming" in sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", "/a"]


def test_llms_txt_obeys_depth_scope_and_robots_txt(serve, sitesift):
    paths = ("/docs/", "/docs/a", "/docs/nested", "/docs/private", "/blog")
    site = serve({path: make_article(path) for path in paths})
    site.pages |= {
        "/robots.txt": make_text_response("User-agent: *\nDisallow: /docs/private$"),
        "/llms.txt": make_page("Catch-all", site.url("/docs/unlisted")),
        "/docs/llms.txt": make_llms_txt("a", "private", "private.md", "/blog", "api/llms.txt"),
        "/docs/api/llms.txt": make_llms_txt("../nested"),
        "/docs/private.md": make_markdown("private"),
    }
    sitesift.crawl(site.url("/docs/"), "--depth", "3", "--index", sitesift.index.parent / "limited")
    assert not [path for path in site.requested_paths if "llms" in path]
    assert " 0 failed" in sitesift.crawl(site.url("/docs/"), "--scope", "path")
    assert set(sitesift.list_paths()) == {"/docs/", "/docs/a", "/docs/nested", "/docs/private.md"}
    assert not {"/docs/private", "/blog", "/docs/unlisted"} & set(site.requested_paths)


@pytest.mark.parametrize("first_link", ["a.md", "a.html"])
def test_a_directory_gives_one_hit_for_a_page_and_its_twin(sitesift, tmp_path, first_link):
    files = {
        "index.html": make_html("home", first_link),
        "a.html": make_html("a"),
        "a.md": make_markdown("a").body,
        "b.html": make_html("b"),
        "b.md": make_markdown("unrelated").body,
        "llms.txt": make_llms_txt("a.md").body,
        "llms-full.txt": make_text("a"),
    }
    (directory := tmp_path / "site").mkdir()
    for name, text in files.items():
        (directory / name).write_text(text)
    sitesift.crawl(directory, "--base-url", "https://site.test/")
    assert set(sitesift.list_paths()) == {"/", "/a.html", "/b.html", "/b.md"}
