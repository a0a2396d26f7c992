"""Common Scrapy patterns that span several requests: tokens, retries, logins, two-step items."""

import pytest
from support.crawling import make_article, make_linked_pages, make_sitemap, make_word
from support.site import StubResponse, make_redirect

SPIDER = """
class Own(site.SiteSpider):
    name = "own"
"""
TOKEN_RULE = """
    rules = [Rule(LinkExtractor(), "parse_page", follow=True, process_request="add_token")]

    def add_token(self, request, response):
        request.headers["X-Token"] = "secret"
        request.meta.update(http_user="user", http_pass="secret")
        return request
"""
CHECKING_CALLBACK = """
    rules = [Rule(LinkExtractor(), "check", follow=True)]

    def check(self, response):
        from scrapy.downloadermiddlewares.retry import get_retry_request
        if "banned" in response.text:
            raise scrapy.exceptions.CloseSpider("banned")
        if "captcha" in response.text:
            yield get_retry_request(response.request, spider=self)
        else:
            yield from self.parse_page(response)
"""


@pytest.fixture
def site(serve):
    return serve(make_linked_pages({"/": ["/a"], "/a": ["/b"]}))


@pytest.fixture
def run_spider(sitesift, site):
    def run(body, *arguments, prefix="", **options):
        sitesift.write_module(prefix + SPIDER + body)
        sitesift.run_own_spider("-a", f"seed={site.url()}", *arguments, **options)
        return sorted(sitesift.list_paths())

    return run


def require_token(html):
    return lambda request: html if request.headers.get("X-Token") else StubResponse("", 401)


def test_redirects_inherit_credentials_on_the_same_origin_only(run_spider, site, serve):
    other = serve(make_linked_pages({"/": [], "/other": []}))
    site.pages |= {"/a": make_redirect("/a/"), "/a/": require_token(make_article("/a/", "/b"))}
    site.pages["/b"] = make_redirect(other.url("/other"))
    paths = run_spider(TOKEN_RULE, "-a", f"seed={other.url()}")
    assert {"/a/", "/other"} <= set(paths)
    assert not [e for e in other.log if e.headers.get("X-Token") or e.headers.get("Authorization")]


def test_pages_behind_a_failed_callback_stay(run_spider, site):
    site.pages["/b"] = require_token(site.pages["/b"])
    assert run_spider(TOKEN_RULE) == ["/", "/a", "/b"]
    site.pages["/a"] = StubResponse("", 503)
    site.log.clear()
    assert run_spider(TOKEN_RULE) == ["/", "/a", "/b"]
    assert "/b" not in site.requested_paths


def test_a_key_that_a_middleware_adds_is_not_indexed(run_spider, site):
    site.pages = {f"{path}?key=secret": html for path, html in site.pages.items()}
    middleware = """
class Key:
    def process_request(self, request):
        if "key=" not in request.url:
            return request.replace(url=request.url + "?key=secret")
"""
    body = '    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Key: 543}}'
    assert run_spider(body, prefix=middleware) == ["/", "/a", "/b"]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_an_item_may_take_two_requests(run_spider, sitesift, site, method):
    site.pages["/reviews"] = make_article("/reviews")
    body = f"""
    rules = [Rule(LinkExtractor(), "parse_product")]

    def parse_product(self, response):
        url, arguments = response.urljoin("/reviews"), dict(url=response.url)
        yield Request(url, self.parse_reviews, {method!r}, cb_kwargs=arguments)

    def parse_reviews(self, response, url):
        yield dict(url=url, title="Product", text="reviewed")
"""
    for _ in range(2):
        assert run_spider(body) == ["/", "/a"]
        assert sitesift.search_paths("reviewed") == ["/a"]


@pytest.mark.parametrize("text", ["banned", "captcha"])
def test_a_callback_that_gives_up_keeps_the_stored_page(run_spider, sitesift, site, text):
    run_spider(CHECKING_CALLBACK)
    html, site.pages["/a"] = site.pages["/a"], f"<p>{text}</p>"
    run_spider(CHECKING_CALLBACK)
    assert sitesift.search_paths(make_word("/a")) == ["/a"]
    site.pages["/a"] = html
    assert run_spider(CHECKING_CALLBACK) == ["/", "/a", "/b"]


def test_a_middleware_may_log_in_and_resend_the_request(run_spider, sitesift, site):
    html = site.pages["/a"]
    site.pages["/a"] = lambda r: html if r.headers.get("Cookie") else StubResponse("", 401)
    site.pages["/login"] = StubResponse("ok", 200, {"Set-Cookie": "session=1"})
    middleware = """
class Login:
    def process_response(self, request, response):
        if response.status != 401:
            return response
        url, arguments = response.urljoin("/login"), dict(request=request)
        return Request(url, self.resend, "POST", cb_kwargs=arguments, dont_filter=True)

    def resend(self, response, request):
        yield request.replace(dont_filter=True)
"""
    body = '    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Login: 543}}'
    assert run_spider(body, prefix=middleware) == ["/", "/a", "/b"]


def test_nothing_is_fetched_if_a_middleware_ignores_robots_txt(run_spider, site):
    middleware = """
class HtmlOnly:
    def process_response(self, request, response):
        if request.url.endswith(".txt"):
            raise IgnoreRequest
        return response
"""
    body = '    custom_settings = {"DOWNLOADER_MIDDLEWARES": {HtmlOnly: 543}}'
    assert run_spider(body, prefix=middleware, status=1) == []
    assert site.requested_paths == ["/robots.txt"]


def test_a_changed_argument_applies_to_unchanged_pages(run_spider, site):
    html = make_article("/", "/a", "/b")
    site.pages["/"] = lambda request: (
        StubResponse("", 304)
        if request.headers.get("If-None-Match")
        else StubResponse(html, 200, {"ETag": '"1"'})
    )
    body = """
    rules = [Rule(LinkExtractor(), "parse_page", process_links="filter_links")]

    def filter_links(self, links):
        return [link for link in links if not link.url.endswith(self.skip)]
"""
    assert run_spider(body, "-a", "skip=/a") == ["/", "/b"]
    assert run_spider(body, "-a", "skip=/b") == ["/", "/a"]


def test_an_item_of_an_unfiltered_request_leaves_after_a_404(run_spider, site):
    body = """
    rules = [Rule(LinkExtractor(), "parse_page", process_request="disable_filter")]

    def disable_filter(self, request, response):
        return request.replace(dont_filter=True)
"""
    assert run_spider(body) == ["/", "/a"]
    del site.pages["/a"]
    assert run_spider(body) == ["/"]


def test_a_sitemap_url_that_the_rules_drop_has_an_outcome(run_spider, sitesift, site):
    site.pages["/sitemap.xml"] = make_sitemap([site.url("/listed")])
    run_spider('    rules = [Rule(LinkExtractor(deny="listed"), "parse_page")]')
    assert sitesift.diagnose_url(site.url("/listed")).outcome == "out-of-scope"
