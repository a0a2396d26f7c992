"""The MCP server, through the SDK's client over stdio and HTTP."""

import json
import re
import signal
import subprocess
import sys
import threading
import tomllib
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from unittest.mock import Mock

import pytest
from anyio.from_thread import start_blocking_portal
from index.index_builder import ORIGIN, add_pages, store_pages, write_index
from mcp import Client, StdioServerParameters
from support.command import Sitesift, wait_until
from support.requirements import ROOT
from support.site import Site, make_page
from web.conftest import Server

from index_store import open_index
from index_store.catalog.writer import CatalogWriter
from index_store.cli.main import COMMANDS, build, run_command
from index_store.mcp.server import create_server
from index_store.mcp.tools import MAX_PAGE_CHARS

LONG_TEXT = "".join(f"<p>Paragraph {n} {'of the almanac ' * 8}ends.</p>" for n in range(800))
PING = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})


class BlockingClient:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.instructions = client.instructions

    def list_tools(self):
        return self._portal.call(self._client.list_tools).tools

    def call_tool(self, name, **arguments):
        return self._portal.call(self._client.call_tool, name, arguments)

    def get_reply(self, name, **arguments):
        result = self.call_tool(name, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def get_error(self, name, **arguments):
        result = self.call_tool(name, **arguments)
        assert result.is_error
        return result.content[0].text


@contextmanager
def connect_client(target, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(target, **options)) as client,
    ):
        yield BlockingClient(portal, client)


def make_stdio_parameters(sitesift):
    return StdioServerParameters(
        command=sys.executable,
        args=["-m", "crawler", "mcp"],
        cwd=sitesift.directory,
        env=sitesift.env,
    )


@pytest.fixture(scope="module")
def site():
    notes = {f"/notes/{n}": make_page(f"Note {n}", f"Weather on day{n}.") for n in range(7)}
    pages = notes | {
        "/apple": "<title>Apples</title><h1>Apples</h1><p>Cider.</p><h2 id=cut>Pruning</h2>"
        "<p>Prune in winter.</p><p>Use sharp secateurs.</p><h2 id=keep>Storage</h2><p>Cool.</p>",
        "/long": f"<title>Almanac</title>{LONG_TEXT}",
    }
    with closing(Site(pages | {"/": make_page("Orchard", "Welcome.", list(pages))})) as site:
        yield site


@pytest.fixture(scope="module")
def crawled(site, tmp_path_factory):
    with closing(Sitesift(tmp_path_factory.mktemp("mcp"))) as sitesift:
        sitesift("crawl", site.url())
        yield sitesift


@pytest.fixture(scope="module")
def server(crawled):
    options = ["--public-url", "https://docs.test/find", "--allow-origin", "https://app.test"]
    return Server(crawled, "--mcp", "--metrics", *options)


@pytest.fixture(scope="module", params=["stdio", "http", "http with handshake and path prefix"])
def client(request, crawled, server):
    target, mode = {
        "stdio": (make_stdio_parameters(crawled), "auto"),
        "http": (f"{server.origin}/mcp", "auto"),
    }.get(request.param, (f"{server.origin}/find/mcp", "legacy"))
    with connect_client(target, mode=mode) as client:
        yield client


def test_the_tools_are_typed_read_only_and_name_the_site(client, site):
    tools = client.list_tools()
    assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
        "search": ["query", "limit", "site", "path"],
        "read_page": ["url", "offset", "max_chars"],
        "list_pages": ["prefix", "limit", "offset"],
    }
    assert all(tool.output_schema and tool.annotations.read_only_hint for tool in tools)
    expected = f"{site.origin.removeprefix('http://')} (10 pages)"
    assert expected in client.instructions
    assert expected in tools[0].description


def test_search_returns_a_whole_passage_and_a_readable_section_url(client, site):
    result = client.call_tool("search", query="secateurs")
    [hit] = result.structured_content["hits"]
    assert hit == {
        "url": site.url("/apple#cut"),
        "title": "Apples",
        "section": "Pruning",
        "passage": "Pruning\nPrune in winter.\nUse sharp secateurs.",
    }
    assert f"{hit['url']}\n{hit['passage']}" in result.content[0].text
    assert "Use sharp secateurs." in client.get_reply("read_page", url=hit["url"])["markdown"]


def test_search_limits_filters_and_respells(client):
    search = partial(client.get_reply, "search")
    reply = search(query="weather")
    assert (len(reply["hits"]), reply["total"]) == (5, 7)
    assert len(search(query="weather", limit=7)["hits"]) == 7
    assert search(query="weather", path="/notes/3")["total"] == 1
    assert "omit site and path" in search(query="weather", site="other.test")["note"]
    assert "secateurs" in search(query="secatuers")["note"]


def test_read_page_returns_a_long_page_in_whole_lines(client, site):
    parts, offset = [], 0
    while offset is not None:
        result = client.call_tool("read_page", url=site.url("/long"), offset=offset)
        parts.append(result.structured_content["markdown"])
        if offset := result.structured_content.get("next_offset"):
            assert f"offset={offset}" in result.content[0].text
            assert parts[-1].endswith("\n")
            assert 19_000 < len(parts[-1]) <= 20_000
    assert re.findall(r"Paragraph (\d+)", "".join(parts)) == list(map(str, range(800)))
    reply = client.get_reply("read_page", url=site.url("/long"), max_chars=10**9)
    assert MAX_PAGE_CHARS - 1000 < len(reply["markdown"]) <= MAX_PAGE_CHARS
    assert reply["total_chars"] == sum(map(len, parts))


def test_list_pages_is_paged(client, site):
    first = client.get_reply("list_pages", prefix="/notes/", limit=4)
    last = client.get_reply("list_pages", prefix="/notes/", offset=first["next_offset"], limit=3)
    assert first["pages"] + last["pages"] == [
        {"url": site.url(f"/notes/{n}"), "title": f"Note {n}"} for n in range(7)
    ]
    assert "next_offset" not in last
    assert "shorter prefix" in client.get_reply("list_pages", prefix="/none")["note"]


def test_errors_say_what_to_try_and_nothing_is_fetched(client, site):
    request_count = len(site.log)
    assert "search or list_pages" in client.get_error("read_page", url=site.url("/unlinked"))
    assert "not a web address" in client.get_error("read_page", url="mailto:a")
    assert "offset=0" in client.get_error("read_page", url=site.url(), offset=10**30)
    assert "Give keywords" in client.get_error("search", query=" ")
    assert "less than or equal to 20" in client.get_error("search", query="a", limit=21)
    assert "longer prefix" in client.get_error("list_pages", offset=10**30)
    assert len(site.log) == request_count


def post_message(server, headers, body=PING):
    headers = {"Content-Type": "application/json", "Accept": "application/json"} | headers
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("POST", "/mcp", body, headers)
        response = connection.getresponse()
        response.read()
        return response


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({}, 200),
        ({"Host": "docs.test", "Origin": "https://docs.test"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Origin": "https://app.test"}, 200),
        ({"Host": "other.test"}, 400),
        ({"Origin": "https://other.test"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Host": "docs.test:81", "Origin": "http://docs.test:81"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_http_validates_host_and_origin_and_has_no_session(server, headers, expected_status):
    response = post_message(server, headers)
    assert response.status == expected_status
    assert "mcp-session-id" not in response.headers


def test_http_bounds_the_body_answers_preflights_and_counts_requests(server):
    assert post_message(server, {}, PING + " " * 70_000).status == 413
    assert 'route="/mcp",status="413"} 1' in server.get("/metrics").text
    headers = {"Origin": "https://app.test", "Access-Control-Request-Method": "POST"}
    response = server.get("/mcp", headers, "OPTIONS")
    assert response.headers["Access-Control-Allow-Origin"] == "https://app.test"


def test_it_follows_an_index_from_before_its_creation_through_a_refresh(sitesift):
    url = ORIGIN + "a"
    with connect_client(make_stdio_parameters(sitesift)) as client:
        error = client.get_error("search", query="apple")
        assert "sitesift crawl URL" in error
        assert str(sitesift.directory) in error
        CatalogWriter(sitesift.index, "a test").close()
        assert "no pages yet" in client.get_error("list_pages")
        write_index(sitesift.index, {"a": "apple harvest"}).close()
        assert "apple" in client.get_reply("read_page", url=url)["markdown"]
        add_pages(sitesift.index, {"a": "quince harvest"})
        assert client.get_reply("search", query="quince")["total"] == 1
        assert "quince" in client.get_reply("read_page", url=url)["markdown"]
        store_pages(sitesift.index, {"b": "medlar"})
        assert "sitesift reindex" in client.get_reply("search", query="medlar")["note"]
        add_pages(sitesift.index, {"a": None})
        assert "not a page" in client.get_error("read_page", url=url)


def test_it_says_that_a_crawl_is_running(serve, sitesift):
    release = threading.Event()
    site = serve({"/": lambda request: release.wait(60) and make_page("Home", "apple")})
    crawl = sitesift.start("crawl", site.url())
    try:
        wait_until(lambda: site.log)
        with open_index(sitesift.index) as index:
            wait_until(lambda: index.status().running)
            with connect_client(create_server(lambda: index)) as client:
                assert "crawl is running" in client.get_error("search", query="apple")
                release.set()
                crawl.communicate(timeout=60)
                assert client.get_reply("search", query="apple")["total"] == 1
    finally:
        release.set()


def test_paging_converts_a_page_once(tmp_path, monkeypatch):
    with write_index(tmp_path / "index", {"a": "line\n" * 100}) as index:
        get_markdown = Mock(wraps=index.get_markdown)
        monkeypatch.setattr(index, "get_markdown", get_markdown)
        with connect_client(create_server(lambda: index)) as client:
            for offset in (0, 50, 100):
                client.get_reply("read_page", url=ORIGIN + "a", offset=offset, max_chars=50)
    assert get_markdown.call_count == 1


def test_stdout_has_only_messages_and_eof_ends_the_server(sitesift):
    process = sitesift.start("mcp", stdin=subprocess.PIPE)
    print(PING, file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["id"] == 1
    stdout, stderr = process.communicate(timeout=60)
    assert (stdout, process.returncode) == ("", 0)
    assert "holds no index yet" in stderr


def test_sigint_ends_the_server_while_stdin_is_open(sitesift):
    process = sitesift.start("mcp", stdin=subprocess.PIPE)
    print(PING, file=process.stdin, flush=True)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == -signal.SIGINT


@pytest.mark.parametrize("arguments", [["mcp"], ["serve", "--mcp"]])
def test_a_missing_extra_is_a_one_line_error(arguments, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert run_command(arguments, COMMANDS) == 1
    expected = "sitesift: MCP needs the mcp extra. Run: pip install 'sitesift[mcp]'\n"
    assert capsys.readouterr() == ("", expected)


def test_the_documented_client_configs_parse():
    blocks = re.findall(r"(?s)```(json|toml)\n(.*?)```", (ROOT / "docs/assistants.md").read_text())
    assert len(blocks) == 3
    for language, text in blocks:
        [servers] = (json if language == "json" else tomllib).loads(text).values()
        name, *arguments = servers["docs"]["args"]
        assert build(name, COMMANDS[name])[0].parse(arguments).index
