"""Whatever a middleware or a pipeline does, the crawl ends with an outcome for each URL."""

import json

import pytest
from support.crawling import make_article, make_linked_pages, make_word
from support.site import StubResponse

MISBEHAVING = """
class Downloader:
    def process_request(self, request):
        path = request.url.rpartition("/")[2]
        if path == "ignored":
            raise IgnoreRequest
        if path == "raises":
            raise KeyError("secret")
        if path == "invented":
            return HtmlResponse(request.url, body=b"<title>Invented</title><p>made up")
        if path == "rewritten":
            return Request(request.url + "-target")
        if path == "filtered":
            return request.copy()
        if path == "endless":
            return request.replace(dont_filter=True)

    def process_response(self, request, response):
        if request.url.endswith("/retried") and not request.meta.get("is_second"):
            return request.replace(dont_filter=True, meta=request.meta | {"is_second": True})
        return response

class Spider:
    def process_spider_input(self, response):
        if response.url.endswith("/bad-input"):
            raise KeyError

    async def process_spider_output(self, response, result):
        async for output in result:
            if response and response.url.endswith("/bad-output"):
                raise KeyError
            yield output

class Pipeline:
    def process_item(self, item):
        if item.url.endswith("/dropped"):
            raise DropItem("unwanted")
        if item.url.endswith("/crashes"):
            raise KeyError
        if item.url.endswith("/renamed"):
            return {"url": "https://public.test/new", "title": item.title, "text": item.text}
        return None if item.url.endswith("/forgotten") else item
"""
EXPECTED_OUTCOMES = {
    "/ignored": "out-of-scope",
    "/raises": "failed",
    "/invented": "indexed",
    "/rewritten": "indexed",
    "/filtered": "failed",
    "/endless": "failed",
    "/retried": "indexed",
    "/bad-input": "failed",
    "/bad-output": "failed",
    "/dropped": "out-of-scope",
    "/crashes": "failed",
    "/renamed": "duplicate",
    "/forgotten": "out-of-scope",
}


def test_each_url_gets_an_outcome_on_a_crawl_and_on_a_refresh(serve, sitesift):
    graph = {"/": list(EXPECTED_OUTCOMES), "/dropped": ["/child"], "/rewritten-target": []}
    site = serve(make_linked_pages(graph))
    sitesift.write_module(MISBEHAVING)
    arguments = ["-a", f"seed={site.url()}", "-s", 'ITEM_PIPELINES={"own.Pipeline": 500}']
    arguments += ["-s", 'DOWNLOADER_MIDDLEWARES={"own.Downloader": 543}']
    arguments += ["-s", 'SPIDER_MIDDLEWARES={"own.Spider": 543}']
    for _ in range(2):
        sitesift.run_command("crawl", "site", *arguments)
        outcomes = {path: sitesift.get_outcome(site.url(path)) for path in EXPECTED_OUTCOMES}
        assert outcomes == EXPECTED_OUTCOMES
        expected_paths = ["/", "/invented", "/rewritten", "/retried", "/new", "/child"]
        assert sitesift.list_paths() == expected_paths
        assert sitesift.get_status().pending == 0
    assert sitesift.search_paths(make_word("/renamed")) == ["/new"]
    assert site.requested_paths.count("/retried") == 4
    assert sitesift.get_network_calls("resolve") == {"127.0.0.1"}
    assert site.url("/dropped") not in [link["url"] for link in sitesift.run_json("broken")]
    sitesift("check")


def test_a_pipelines_edits_are_changes_and_a_new_pipeline_rereads_every_page(serve, sitesift):
    def respond(request):
        if request.headers.get("If-None-Match"):
            return StubResponse("", 304)
        return StubResponse(make_article("home"), 200, {"ETag": '"1"'})

    def crawl_with_suffix(suffix):
        sitesift.write_module(f"""
            class Append:
                def process_item(self, item):
                    return {{"url": item.url, "text": item.text + " {suffix}", "own": "{suffix}"}}
        """)
        setting = 'ITEM_PIPELINES={"own.Append": 500}'
        return sitesift.run_scrapy("-a", f"seed={site.url()}", "-s", setting, "-O", feed)

    site, feed = serve({"/": respond}), sitesift.directory / "feed.json"
    sitesift.crawl(site.url())
    assert "1 changed" in crawl_with_suffix("walrus")
    assert "1 unchanged" in crawl_with_suffix("walrus")
    assert json.loads(feed.read_text())[0]["own"] == "walrus"
    assert "1 changed" in crawl_with_suffix("narwhal")
    assert (sitesift.search_paths("narwhal"), sitesift.search_paths("+walrus")) == (["/"], [])
    assert "1 changed" in sitesift.crawl()
    assert [entry.status for entry in site.log if entry.path == "/"] == [200, 200, 304, 200, 200]


def test_a_renamed_page_leaves_with_its_source(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a", "/b", "/c"]}))
    sitesift.write_module(f"""
        class Rename:
            def process_item(self, item):
                item.url = item.url.replace("{site.origin}", "https://public.test")
                return item
    """)
    setting = 'ITEM_PIPELINES={"own.Rename": 500}'
    sitesift.crawl(site.url(), "-s", setting)
    del site.pages["/b"]
    assert "3 unchanged, 1 removed" in sitesift.crawl("-s", setting)
    assert sitesift.list_urls() == [f"https://public.test/{name}" for name in ("", "a", "c")]


def test_scrapys_signals_and_exceptions_reach_the_users_components(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a", "/hang-up"]}) | {"/hang-up": lambda request: None})
    names = "request_scheduled request_reached_downloader request_left_downloader headers_received"
    names += " bytes_received response_downloaded response_received robots_parsed item_scraped"
    sitesift.write_module(f"""
        class Observer:
            @classmethod
            def from_crawler(cls, crawler):
                observer = cls()
                observer.receivers = []
                for name in "{names}".split():
                    receiver = lambda name=name: crawler.stats.inc_value("seen/" + name)
                    observer.receivers.append(receiver)
                    crawler.signals.connect(receiver, getattr(signals, name))
                return observer
    """)
    sitesift.crawl(site.url(), "--depth", 1, "-s", 'EXTENSIONS={"own.Observer": 0}')
    stats = sitesift.get_status().stats
    assert [name for name in names.split() if f"seen/{name}" not in stats] == []
    assert stats["seen/request_reached_downloader"] == stats["downloader/request_count"] == 6
    assert stats["seen/request_scheduled"] == stats["scheduler/dequeued"] == 5
    exception = "scrapy.exceptions.DownloadConnectionRefusedError"
    assert stats[f"downloader/exception_type_count/{exception}"] == 3


@pytest.mark.parametrize("setting", ["CLOSESPIDER_PAGECOUNT=2", "MEMUSAGE_LIMIT_MB=1"])
def test_an_extension_that_closes_the_spider_leaves_a_resumable_crawl(serve, sitesift, setting):
    site = serve(make_linked_pages({"/": ["/a"], "/a": ["/b"], "/b": ["/c"]}))
    is_memory = setting.startswith("MEM")
    stderr = sitesift.crawl(site.url(), "-s", setting, status=int(is_memory))
    assert f"Stopped ({'memusage_exceeded' if is_memory else 'closespider_pagecount'})" in stderr
    assert "Resuming" in sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", "/a", "/b", "/c"]
