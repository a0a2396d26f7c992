"""Checks of the platform, SQLite and the file system."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from support.faults import run_at_startup
from support.requirements import ROOT

from crawler.render.selection import find_browser_path
from index_store import SitesiftError
from index_store.catalog.writer import CatalogWriter
from index_store.store.io_errors import make_damaged_catalog_error

ENTRY_POINTS = {
    "sitesift": "from crawler.cli.main import main",
    "python -m crawler": "runpy.run_module('crawler')",
    "scrapy crawl": "scrapy.cmdline.execute(['scrapy', 'crawl', 'site'])",
    "library": "from index_store import open_index",
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_on_windows_each_entry_point_names_wsl_in_one_line(name):
    # The libraries are imported first, as they would load modules that exist only on Windows.
    code = "import runpy, sys, scrapy.cmdline; sys.platform = 'win32'; sys.modules['fcntl'] = None"
    command = [sys.executable, "-c", f"{code}; {ENTRY_POINTS[name]}"]
    completed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    [line] = completed.stderr.splitlines()
    assert "needs WSL" in line and completed.returncode == 1


def test_on_macos_chrome_is_found_among_the_applications(tmp_path, monkeypatch):
    executable = tmp_path / "Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
    executable.parent.mkdir(parents=True)
    executable.touch(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert find_browser_path().endswith(".app/Contents/MacOS/Google Chrome")


def test_an_old_sqlite_is_refused_before_anything_is_written(serve, sitesift):
    site = serve()
    with run_at_startup(sitesift, "import sqlite3; sqlite3.sqlite_version_info = (3, 34, 1)"):
        assert "needs SQLite 3.35 or later" in sitesift.crawl(site.url(), status=1)
    assert site.log == [] and not sitesift.index.exists()


@pytest.mark.parametrize("file_system", ["nfs4", "cifs", "smbfs", "fuse.sshfs"])
def test_writing_on_a_network_file_system_is_refused(tmp_path, monkeypatch, file_system):
    share = tmp_path / "share"
    types = {"/": "ext4", str(share): file_system, str(share / "local"): "xfs"}
    mounts = [SimpleNamespace(mountpoint=path, fstype=name) for path, name in types.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    (tmp_path / "link").symlink_to(share)
    for directory in (share / "index", tmp_path / "link/index"):
        with pytest.raises(SitesiftError, match=rf"network file system \({file_system}\)"):
            CatalogWriter(directory, "test")
    assert not share.exists()
    for directory in (share / "local/index", tmp_path / "share-2"):
        with closing(CatalogWriter(directory, "test")) as catalog:
            assert catalog.path.exists()


def test_a_full_disk_is_not_reported_as_a_damaged_catalog(tmp_path):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError) as raised:
            connection.execute("CREATE TABLE t (a)")
    message = str(make_damaged_catalog_error(tmp_path, raised.value))
    assert "free space" in message and "Restore" not in message
