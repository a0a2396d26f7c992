"""The command line, the web server and the MCP tools on an OpenSearch index."""

import json
import threading
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from index.index_builder import make_url, write_index
from support.command import Sitesift
from support.opensearch import get_index_name
from web.conftest import Server

from index_store import open_index
from index_store.cli.main import COMMANDS, run_command
from index_store.mcp.tools import Tools
from index_store.opensearch.sync import sync_index

PAGES = {
    "birds": {"title": "Birds", "text": "Puffins nest in burrows.", "links": {"ferry": "boat"}},
    "ferry": {"title": "Ferry", "text": "It passes the puffins."},
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("remote") / "index"
    write_index(directory, PAGES).close()
    return directory


@pytest.fixture(scope="module")
def synced_location(node, directory):
    sync_index(directory, location := node.create_location())
    return location


def test_search_prints_hits(synced_location, capsys):
    assert run_command(["search", "burrow", "--json", "--index", synced_location], COMMANDS) == 0
    [hit] = json.loads(capsys.readouterr().out)["hits"]
    assert (hit["url"], hit["snippet"]) == (make_url("birds"), "Puffins nest in burrows.")


@pytest.mark.parametrize(
    "arguments",
    ["words", "status", "reindex", "search x --rank vsm", "search x --index .", "serve --status"],
)
def test_what_needs_a_directory_is_refused_in_one_line(synced_location, capsys, arguments):
    assert run_command([*arguments.split(), "--index", synced_location], COMMANDS) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "OpenSearch" in line


@pytest.mark.parametrize("command", ["search x", "words"])
@pytest.mark.parametrize("url", ["https://user:secret@127.0.0.1/a", "http://127.0.0.1/secret"])
def test_an_http_url_is_not_taken_for_a_directory(command, url, capsys):
    assert run_command([*command.split(), "--index", url], COMMANDS) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "OpenSearch location" in line and "secret" not in line


def test_the_port_of_another_server_is_reported(directory, tmp_path, capsys):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        location = f"opensearch+http://127.0.0.1:{server.server_port}/name"
        statuses = [
            run_command(["search", "x", "--index", location], COMMANDS),
            run_command(["sync", location, "--index", str(directory)], COMMANDS),
        ]
        server.shutdown()
    assert statuses == [1, 1]
    assert capsys.readouterr().err.count("Check the scheme, host and port.") == 2


def test_mcp_tools_read_the_index(synced_location):
    with open_index(synced_location) as index:
        tools = Tools(lambda: index)
        assert "Puffins nest in burrows." in tools.search("burrow").content[0].text
        assert "site.test (2 pages)" in tools.search("zzz").content[0].text
        assert "It passes the puffins." in tools.read_page(make_url("ferry")).content[0].text
        assert make_url("ferry") in tools.list_pages("/f").content[0].text


def test_the_server_hides_local_controls_and_reports_an_outage(node, directory, location, tmp_path):
    sync_index(directory, location)
    with closing(Sitesift(tmp_path)) as sitesift:
        server = Server(sitesift, "--index", location)
        page = server.get("/", q="puffins").text
        assert "<mark>Puffins</mark>" in page
        assert [text for text in ("/keywords", "/status", "vsm") if text in page] == []
        assert server.get("/page", url=make_url("birds")).status == 200
        assert server.get("/api/search", q="boat", full=1, explain=1).json["total"] == 1
        assert server.get("/api/words").status == server.get("/keywords").status == 400
        assert server.get("/api/status").status == 404
        assert server.list_openapi_ranks() == ["bm25"]

        node.request("POST", f"/{get_index_name(location)}/_close")
        assert server.get("/api/search", q="puffins").status == 503
        assert server.get("/health").json == {"status": "ok", "pages": 2}
        node.request("POST", f"/{get_index_name(location)}/_open")
        assert server.get("/api/search", q="puffins").json["total"] == 2
