"""Rules, spider middlewares, the user's own requests and spiders, and Scrapy's commands."""

import json
import re
import shutil

import pytest
from support.crawling import make_article, make_linked_pages, make_sitemap, make_word
from support.requirements import ROOT
from support.site import StubResponse, add_etag, make_redirect

DENYING_SPIDER = """
class Own(site.SiteSpider):
    name = "own"
    rules = [Rule(LinkExtractor(deny="/blog/"), callback="parse_page", follow=True)]
"""
DROPPING_MIDDLEWARE = """
class Drop:
    async def process_spider_output(self, response, result):
        async for output in result:
            if not isinstance(output, Request) or "/blog/" not in output.url:
                yield output
"""


@pytest.fixture
def blog_site(serve):
    """The blog is named by links, a sitemap and a canonical."""
    pages = make_linked_pages({"/": ["/a", "/blog/1"], "/a": ["/b", "/blog/1", "/blog/2"]})
    pages |= make_linked_pages({"/listed": [], "/blog/listed": []})
    pages["/b"] = make_article("/b", "/blog/3", head='<link rel="canonical" href="/blog/b">')
    site = serve({path: add_etag(html) for path, html in pages.items()})
    site.pages["/sitemap.xml"] = make_sitemap([site.url("/listed"), site.url("/blog/listed")])
    return site


@pytest.fixture(params=["rule", "middleware"])
def crawl_without_blog(request, sitesift, blog_site):
    def crawl(**options):
        arguments = [
            f"-a{name}={value}" for name, value in {"seed": blog_site.url(), **options}.items()
        ]
        if request.param == "rule":
            sitesift.write_module(DENYING_SPIDER)
            return sitesift.run_own_spider(*arguments)
        sitesift.write_module(DROPPING_MIDDLEWARE)
        return sitesift.run_scrapy(*arguments, "-s", 'SPIDER_MIDDLEWARES={"own.Drop": 543}')

    return crawl


def test_dropped_links_are_never_fetched_even_after_a_304(crawl_without_blog, blog_site, sitesift):
    crawl_without_blog(depth=1)
    crawl_without_blog()
    assert sitesift.list_paths() == ["/", "/a", "/b", "/listed"]
    assert [entry.status for entry in blog_site.log if entry.path == "/a"] == [200, 304]
    assert not [path for path in blog_site.requested_paths if "/blog/" in path]
    diagnosis = sitesift.diagnose_url(blog_site.url("/blog/1"))
    assert diagnosis.outcome == "out-of-scope" and "rules" in diagnosis.reason


def test_stored_pages_leave_when_a_rule_excludes_them(crawl_without_blog, blog_site, sitesift):
    sitesift.crawl(blog_site.url())
    assert "/blog/1" in sitesift.list_paths()
    blog_site.log.clear()
    crawl_without_blog()
    assert sitesift.list_paths() == ["/", "/a", "/b", "/listed"]
    assert not [path for path in blog_site.requested_paths if "/blog/" in path]


def test_requests_keep_their_method_body_callback_and_dont_filter(serve, sitesift):
    site = serve(make_linked_pages({"/": [], "/again": [], "/data": [], "/found": []}))
    site.pages["/form"] = lambda request: make_article(request.body.decode(), "/found")
    site.pages["/moved"] = make_redirect("/data")
    sitesift.write_module("""
        class Own(site.SiteSpider):
            name = "own"

            def parse_start_url(self, response):
                yield from self.parse_page(response)
                if response.request.method == "POST":
                    return
                yield Request(response.urljoin("/form"), method="POST", body="posted")
                for _ in range(2):
                    yield Request(response.urljoin("/again"), self.ignore, dont_filter=True)
                    yield response.follow("/moved", self.parse_data, cb_kwargs={"title": "Mine"})

            def ignore(self, response):
                pass

            def parse_data(self, response, title):
                assert type(response) is HtmlResponse and response.headers["Content-Length"]
                yield {"url": response.url, "title": title, "text": "custom callback"}
    """)
    for run in (1, 2):
        sitesift.run_own_spider("-a", f"seed={site.url()}")
        counts = [site.requested_paths.count(path) for path in ("/form", "/again", "/moved")]
        assert counts == [run, 2 * run, run]
        assert sitesift.search_paths(make_word("posted")) == ["/form"]
        assert sitesift.search_paths("title:Mine") == ["/data"]
        assert sorted(sitesift.list_paths()) == ["/", "/data", "/form", "/found"]


def test_a_login_in_start_precedes_the_seeds(serve, sitesift):
    def require_cookie(request):
        is_signed_in = request.headers.get("Cookie") == "id=1"
        return make_article("secret") if is_signed_in else StubResponse(status=403)

    site = serve({"/": require_cookie, "/login": StubResponse("", 200, {"Set-Cookie": "id=1"})})
    sitesift.write_module(f"""
        class Own(site.SiteSpider):
            name = "own"
            start_urls = ["{site.url()}"]

            async def start(self):
                yield Request("{site.url("/login")}", lambda response: None, method="POST")
    """)
    sitesift.run_own_spider()
    assert sitesift.search_paths(make_word("secret")) == ["/"]


@pytest.mark.parametrize("project", ["ours", "theirs"])
def test_any_spider_gets_an_index(serve, sitesift, project):
    site = serve(make_linked_pages({"/": ["/a"]}))
    addons = {"crawler.addon.SitesiftAddon": 0} if project == "theirs" else {}
    sitesift.write_module(f"""
        class Own(scrapy.Spider):
            name = "own"
            start_urls = ["{site.url()}"]
            custom_settings = {{"ADDONS": {addons}}} if {addons} else {{}}

            def parse(self, response):
                yield {{"price": 1}}
                text = response.css("p::text").getall()
                yield {{"url": response.url, "title": response.css("h9::text").get(), "text": text}}
                yield from response.follow_all(css="a")
    """)
    cwd = ROOT if project == "ours" else sitesift.directory
    sitesift.run_own_spider(cwd=cwd)
    site.pages["/a"] = make_article("changed")
    sitesift.run_own_spider(cwd=cwd)
    assert sitesift.search_paths(make_word("changed")) == ["/a"]
    assert sorted(sitesift.search_paths("tells")) == ["/", "/a"]
    sitesift("check")


def test_a_site_spider_works_outside_the_project(blog_site, sitesift):
    sitesift.write_module(DENYING_SPIDER)
    sitesift.run_own_spider("-a", f"seed={blog_site.url()}", cwd=sitesift.directory)
    assert sitesift.list_paths() == ["/", "/a", "/b", "/listed"]


def test_shell_fetch_and_parse_work_and_create_no_index(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a"]}) | {"/moved": make_redirect("/")})
    title = f"About {make_word('/')}"
    code = "response.css('title::text').get()"
    for spider in ([], ["--spider", "site"]):
        assert (
            title in sitesift.run_command("shell", site.url("/moved"), "-c", code, *spider).stdout
        )
    assert title in sitesift.run_command("fetch", site.url()).stdout
    parsed = sitesift.run_command("parse", "--spider", "site", site.url()).stdout
    assert title in parsed and f"<GET {site.url('/a')}>" in parsed
    assert not sitesift.index.exists()


def test_genspider_makes_a_spider_that_crawl_runs(serve, sitesift):
    clone, site = sitesift.directory / "clone", serve(make_linked_pages({"/": []}))
    shutil.copytree(ROOT / "crawler", clone / "crawler")
    shutil.copy(ROOT / "scrapy.cfg", clone)
    sitesift.run_command("genspider", "mine", site.url(), cwd=clone)
    assert sitesift.run_command("list", cwd=clone).stdout.split() == ["mine", "site"]
    log = sitesift.run_command("crawl", "mine", cwd=clone).stderr
    assert site.requested_paths == ["/robots.txt", "/"] and "Traceback" not in log


def test_a_feed_holds_the_searchable_pages_and_no_others(serve, sitesift):
    pages = make_linked_pages({"/": ["/a", "/copy", "/noindex", "/b", "/c"]})
    pages |= {
        "/copy": pages["/a"],
        "/noindex": make_article(1, head="<meta name=robots content=none>"),
    }
    site, feed = (
        serve({p: add_etag(html) for p, html in pages.items()}),
        sitesift.directory / "f.jsonl",
    )
    for expected_changes in ("3 new", "3 unchanged"):
        log = sitesift.run_scrapy("-a", f"seed={site.url()}", "-a", "max_pages=3", "-O", feed)
        items = list(map(json.loads, feed.read_text().splitlines()))
        assert expected_changes in log
        assert [item["url"] for item in items] == list(map(site.url, ["/", "/a", "/b"]))
        assert make_word("/a") in items[1]["text"]


def test_the_spiders_in_the_manual_run(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a", "/blog/1"]}))
    sources = re.findall(r"```python\n(.*?)```", (ROOT / "docs/scrapy.md").read_text(), re.DOTALL)
    for source, expected in zip(sources, (["/"], ["/", "/a"]), strict=True):
        source = source.replace("https://example.org/", site.url())
        sitesift.module.write_text(source)
        sitesift.run_own_spider("-a", f"seed={site.url()}", cwd=sitesift.directory)
        assert sitesift.list_paths() == expected
