"""An index that release 0.1.0 wrote. Never rewrite the fixture: add one for each new format."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.command import get_path
from support.requirements import ROOT
from whoosh.index import open_dir

from index_store import open_index
from index_store.admin.check import check_index
from index_store.catalog.outcomes import Outcome
from index_store.catalog.reader import CatalogReader
from index_store.catalog.writer import CatalogWriter

ORIGIN = "http://127.0.0.1:8471"


@pytest.fixture
def legacy_index(sitesift):
    shutil.copytree(ROOT / "tests/fixtures/format-1", sitesift.index)
    return sitesift


@pytest.mark.parametrize("first_command", ["check", "reindex"])
def test_format_1_index_is_fully_readable(legacy_index, first_command):
    legacy_index(first_command)
    assert legacy_index.list_paths() == ["/", "/de.html", "/notes.txt"]
    for query, path in {'"hong kong"': "/", "haus": "/de.html", "数据": "/de.html"}.items():
        assert legacy_index.search_paths(query) == [path]
    assert legacy_index.search_paths("+path.join") == ["/de.html"]
    assert legacy_index.search_paths("lighthouse type:text") == ["/notes.txt"]
    [hit] = legacy_index.run_json("search", "ferry run")[0]["hits"]
    assert hit["section"]["url"] == f"{ORIGIN}/#boats"
    [best, *_] = legacy_index.run_json("search", "harbour", "--explain")[0]["hits"]
    assert "exact title" in [part["signal"] for part in best["explain"]]
    assert legacy_index.run_why(f"{ORIGIN}/copy.html")["outcome"] == "duplicate"
    assert [link["linked_from"] for link in legacy_index.run_json("broken")] == [[f"{ORIGIN}/"]]
    assert legacy_index.run_json("status")[0]["seeds"] == [f"{ORIGIN}/"]


def test_dates_of_a_format_1_index_come_from_its_catalog(legacy_index):
    [results] = legacy_index.run_json("search", "after:1990", "--sort", "date", "--full")
    dates = [hit["last_modified"] for hit in results["hits"]]
    assert (len(dates), dates) == (3, sorted(dates, reverse=True))
    assert legacy_index.search_paths("before:1990") == []


def test_stock_whoosh_opens_a_format_1_index(legacy_index):
    with open_dir(legacy_index.index / "whoosh").searcher() as searcher:
        assert [hit["title"] for hit in searcher.find("body", '"hong kong"')] == ["Harbour"]


def read_format(directory):
    with closing(sqlite3.connect(directory / "catalog.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def read_reasons(directory):
    with closing(CatalogReader(directory)) as catalog:
        records = catalog.iter_records_with_outcome(*Outcome)
        return {get_path(r.url): (r.reason_code, r.error_code, r.error) for r in records}


@pytest.fixture
def stale_index(legacy_index):
    """With a page that release 0.1.0 kept through a failed refresh."""
    reason = "it keeps its old text, as the last try failed: it timed out after 20 s"
    with closing(sqlite3.connect(legacy_index.index / "catalog.sqlite")) as connection, connection:
        connection.execute("UPDATE urls SET reason = ? WHERE url LIKE '%/notes.txt'", (reason,))
    return legacy_index


EXPECTED_REASONS = {
    "/": (None, None, None),
    "/de.html": (None, None, None),
    "/missing.html": ("http_error", None, None),
    "/copy.html": ("same_text", None, None),
    "/notes.txt": (None, "timeout", "it timed out after 20 s"),
}


def test_a_reader_derives_reason_codes_and_only_a_writer_migrates(stale_index):
    assert read_reasons(stale_index.index) == EXPECTED_REASONS
    assert read_format(stale_index.index) == 1
    with open_index(stale_index.index) as index:
        assert len(index.search("harbour")) > 0
        CatalogWriter(stale_index.index, "a test").close()
        assert "timed out" in index.why(f"{ORIGIN}/notes.txt").reason
    assert read_format(stale_index.index) == 2
    assert read_reasons(stale_index.index) == EXPECTED_REASONS


def test_format_1_is_searchable_on_a_read_only_disk(legacy_index, monkeypatch):
    def read_files():
        return {path: path.read_bytes() for path in legacy_index.index.rglob("*") if path.is_file()}

    before = read_files()
    monkeypatch.setattr("os.access", lambda path, mode: False)  # root ignores permission bits
    with open_index(legacy_index.index) as index:
        assert [get_path(hit.url) for hit in index.search("haus")] == ["/de.html"]
        assert index.why(f"{ORIGIN}/missing.html").outcome == "gone"
        assert read_files() == before


KILL_AT_STATEMENT = """
import os, pathlib, sqlite3, sys
from index_store.catalog.writer import CatalogWriter

def connect(*args, _connect=sqlite3.connect, **kwargs):
    connection = _connect(*args, **kwargs)
    connection.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), 9))
    return connection

sqlite3.connect = connect
CatalogWriter(pathlib.Path(sys.argv[1]), "a test")
"""


@pytest.mark.parametrize("statement", ["COLUMN error_code", "UPDATE urls", "version = 2", "COMMIT"])
def test_a_killed_migration_leaves_format_1_whole(stale_index, statement):
    killed = subprocess.run([sys.executable, "-c", KILL_AT_STATEMENT, stale_index.index, statement])
    assert killed.returncode == -9
    assert (read_format(stale_index.index), read_reasons(stale_index.index)) == (
        1,
        EXPECTED_REASONS,
    )
    CatalogWriter(stale_index.index, "a test").close()
    assert (read_format(stale_index.index), read_reasons(stale_index.index)) == (
        2,
        EXPECTED_REASONS,
    )
    assert check_index(stale_index.index) == []
