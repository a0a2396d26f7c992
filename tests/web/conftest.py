"""One crawled site, one server and one browser, shared by the tests of the web layer."""

import http.client
import json
import re
from typing import NamedTuple
from urllib.parse import urlencode

import pytest
from support.command import Sitesift
from support.requirements import require_program
from support.site import Site, StubResponse, make_page

XSS_PAYLOAD = "&lt;img src=x onerror=alert(1)&gt;"
DISABLED_FEATURES = ("background-networking", "component-update", "sync", "quic")


def make_sample_pages():
    notes = [f"/notes/{number}" for number in range(60)]
    others = ["/apple", "/pear", "/quince", "/hostile", "/de", "/plain.txt", "/missing"]
    return {
        "/": make_page("Orchard", "Welcome to the orchard.", others + notes),
        "/apple": StubResponse(
            "<title>Apples</title><h1>Apples</h1><p>Cider cider cider, apple apple, harvest.</p>"
            '<h2 id="cut">Pruning</h2><p>Pruning happens in winter.</p><a href="/pear">pear</a>',
            headers={"Last-Modified": "Tue, 04 Mar 2025 10:00:00 GMT"},
        ),
        "/pear": make_page("Pears", "Perry is cider from pears. Growth accelerates in spring."),
        "/quince": make_page("Quinces", "🍐🍐 Marmalade needs a late harvest."),
        "/hostile": make_page(
            f"Trick {XSS_PAYLOAD}", f"Mischief {XSS_PAYLOAD} &lt;script&gt;alert(2)"
        ),
        "/de": '<html lang="de"><title>Ernte</title><p>Die Ernte heißt auch harvest.</p>',
        "/plain.txt": StubResponse("A plain list for the harvest.", content_type="text/plain"),
        **{
            path: make_page(f"Note {number}", f"Weather on day{number} was mild{number}.", ["/"])
            for number, path in enumerate(notes)
        },
    }


class HttpResponse(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Server:
    """A running `sitesift serve`."""

    def __init__(self, sitesift, *options):
        self.process = sitesift.start("serve", "--port", 0, *options)
        self.startup_message = self.process.stderr.readline()
        address = re.search(r"http://[^/]+:(\d+)/", self.startup_message)
        assert address, self.startup_message + self.process.stderr.read()
        self.port = int(address[1])
        self.origin = f"http://127.0.0.1:{self.port}"

    def get(self, route, headers=None, method="GET", **parameters):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            target = f"{route}?{urlencode(parameters, doseq=True)}" if parameters else route
            connection.request(method, target, headers=headers or {})
            raw_response = connection.getresponse()
            return HttpResponse(
                raw_response.status, raw_response.headers, raw_response.read().decode()
            )
        finally:
            connection.close()

    def list_openapi_ranks(self):
        parameters = self.get("/openapi.json").json["paths"]["/api/search"]["get"]["parameters"]
        return next(each["schema"]["enum"] for each in parameters if each["name"] == "rank")


@pytest.fixture(scope="package")
def site():
    site = Site(make_sample_pages())
    yield site
    site.close()


@pytest.fixture(scope="package")
def crawled(site, tmp_path_factory):
    sitesift = Sitesift(tmp_path_factory.mktemp("web"))
    sitesift("crawl", site.url())
    yield sitesift
    sitesift.close()


@pytest.fixture(scope="package")
def server(crawled, site):
    return Server(crawled, "--allow-origin", site.origin)


@pytest.fixture
def start_server(sitesift):
    return lambda *options: Server(sitesift, *options)


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, as Playwright's event loop would conflict with those of other tests."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    options = {
        "executable_path": require_program("chromium"),
        "args": [f"--disable-{feature}" for feature in DISABLED_FEATURES],
        "chromium_sandbox": False,
    }
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**options)


@pytest.fixture
def tab(browser, server):
    """Fails the test on a script error, an alert, or a breach of the content policy."""
    errors = []
    with browser.new_context(base_url=server.origin) as context:
        tab = context.new_page()
        tab.on("pageerror", errors.append)
        tab.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        yield tab
    assert not errors
