"""check, reindex, remove, snapshot, disks, the lock and the formats."""

import errno
import json
import os
import pickle
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from index.index_builder import (
    add_pages,
    list_segment_files,
    make_url,
    open_index_writer,
    search_names,
    store_pages,
    write_index,
)

from index_store import DamagedIndexError, open_index
from index_store.admin.check import check_index
from index_store.admin.reindex import rebuild_index
from index_store.admin.snapshot import write_snapshot
from index_store.catalog.writer import CatalogWriter
from index_store.cli.main import COMMANDS, run_command
from index_store.segments import index_writer as index_writer_module
from index_store.segments import segment_merger
from index_store.store import atomic
from index_store.store.atomic import write_atomically
from index_store.store.paths import FORMAT

PAGES = {
    "1": {"title": "Otters", "text": "otter river", "links": {"old/2": "zanzibar"}},
    "old/2": {"text": "otter xylophone", "links": {"1": "quagmire"}},
    "old/3?a=[1]": "otter heron",
}


def get_scores(index_directory):
    return [
        (hit.url, hit.score) for hit in open_index(index_directory).search("otter river", limit=99)
    ]


def corrupt_byte(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 0x55
    path.write_bytes(content)


DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "flipped": lambda path: corrupt_byte(path, -70),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.seg", "*.toc", "manifest.json"])
def test_check_reports_a_damaged_file_and_reindex_repairs_it(
    build_index, run_cli, index_directory, pattern, damage
):
    build_index(PAGES)
    before = get_scores(index_directory)
    assert "intact" in run_cli("check").stderr
    [path] = index_directory.rglob(pattern)
    DAMAGE[damage](path)
    message = run_cli("check", status=1).stderr
    assert path.name in message
    assert "sitesift reindex" in message
    assert run_cli("reindex").stderr == "Reindexed 3 pages.\n"
    assert run_cli("check", "--json").objects == [{"ok": True, "problems": []}]
    assert get_scores(index_directory) == before


@pytest.mark.parametrize("damage", ["missing", "empty", "truncated"])
def test_a_damaged_catalog_is_reported_and_not_overwritten(
    build_index, run_cli, index_directory, damage
):
    build_index(PAGES)
    segments = list_segment_files(index_directory)
    DAMAGE[damage](index_directory / "catalog.sqlite")
    for command in ("check", "reindex", "pages", "status"):
        assert "snapshot" in run_cli(command, status=1).stderr
    assert list_segment_files(index_directory) == segments


def test_merge_and_snapshot_reject_a_corrupt_segment(build_index, index_directory, tmp_path):
    build_index(PAGES)
    corrupt_byte(list_segment_files(index_directory)[0], -1)
    with pytest.raises(DamagedIndexError, match="reindex"):
        write_snapshot(index_directory, tmp_path / "copy")
    with pytest.raises(DamagedIndexError, match="reindex"):
        build_index({"4": "more"})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pattern", ["manifest.json", "*.seg", "catalog.sqlite"])
def test_a_file_with_random_damage_never_gives_a_traceback(
    build_index, run_cli, capsys, index_directory, pattern
):
    build_index(PAGES).close()
    [path] = index_directory.rglob(pattern)
    intact, rng, failures = path.read_bytes(), random.Random(0), 0
    offsets = [offset for offset, byte in enumerate(intact) if byte]
    for _ in range(120):
        content = bytearray(intact)
        content[rng.choice(offsets)] = rng.randrange(256)
        write_atomically(path, [content])
        for command in (["search", '"otter river" h*', "--full"], ["status"], ["check"]):
            status, message = run_command(command, COMMANDS), capsys.readouterr().err
            failures += status
            assert status == 0 or any(
                remedy in message for remedy in ("reindex", "snapshot", "Upgrade")
            )
    assert failures > 20


def test_open_reader_sees_the_repair_by_reindex(build_index, index_directory):
    build_index(PAGES)
    [path] = list_segment_files(index_directory)
    write_atomically(path, [path.read_bytes().replace(b"Otters", b"Oxxxxs")])
    index = open_index(index_directory)
    rebuild_index(index_directory)
    assert index.search("river")[0].title == "Otters"


@pytest.mark.parametrize("is_large", [False, True])
def test_removed_terms_are_not_completed_or_suggested(build_index, run_cli, monkeypatch, is_large):
    index = build_index(PAGES)
    if is_large:  # too large to be rewritten for one change
        monkeypatch.setattr(index_writer_module, "LARGE_INDEX_PAGES", 0)
        monkeypatch.setattr(index_writer_module, "OPTIMIZE_CHANGE_RATIO", 1)
    assert index.complete("xylo") == [index.search("xylophnoe").corrected] == ["xylophone"]
    assert run_cli("remove", make_url("old/2")).stdout == make_url("old/2") + "\n"
    assert search_names(index, "otter") == ["1", "old/3?a=[1]"]
    assert index.complete("xylo") == index.complete("zanz") == list(index.words("xylo")) == []
    assert index.search("xylophnoe").corrected is None
    assert is_large or index.complete("quag") == []
    assert "sitesift remove" in index.why(make_url("old/2")).reason


@pytest.mark.parametrize(
    ("pattern", "remaining"),
    [("*/old/*", ["1"]), ("/old/*", ["1"]), (make_url("old/3?a=[1]"), ["1", "old/2"]), ("*", [])],
)
def test_remove_takes_a_url_or_a_pattern(build_index, run_cli, pattern, remaining):
    index = build_index(PAGES)
    run_cli("remove", pattern)
    assert search_names(index, "otter") == remaining
    run_cli("check")
    run_cli("remove", "--undo", pattern)
    run_cli("remove", "--undo", pattern, status=1)


def test_snapshot_is_searchable_in_a_read_only_directory(
    build_index, run_cli, index_directory, monkeypatch
):
    build_index(PAGES)
    before, copy = get_scores(index_directory), index_directory.parent / "backups" / "copy"
    run_cli("snapshot", copy)
    shutil.rmtree(index_directory)
    for path in [copy, *copy.rglob("*")]:
        path.chmod(0o555)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anywhere
    mtimes = {path: path.stat().st_mtime_ns for path in [copy, *copy.rglob("*")]}
    assert get_scores(copy) == before
    assert "otter river" in run_cli("search", "river", "--full", "--index", copy).stdout
    run_cli("status", "--index", copy)
    run_cli("check", "--index", copy)
    assert {path: path.stat().st_mtime_ns for path in [copy, *copy.rglob("*")]} == mtimes


def test_snapshot_during_a_crawl_contains_all_commits(build_index, index_directory, tmp_path):
    build_index(PAGES)
    store_pages(index_directory, {"1": None, "4": "otter"})
    with closing(CatalogWriter(index_directory, "a crawl")):
        write_snapshot(index_directory, tmp_path / "copy")
    assert search_names(open_index(tmp_path / "copy"), "otter") == ["4", "old/2", "old/3?a=[1]"]
    assert check_index(tmp_path / "copy") == []


def test_a_reader_follows_a_link_to_a_newer_snapshot(build_index, index_directory, tmp_path):
    for name in ("first", "second"):
        build_index({"1": f"otter {name}"})
        write_snapshot(index_directory, tmp_path / name)
        (tmp_path / f"{name}-link").symlink_to(name)
    index = open_index(tmp_path / "first-link")
    [earlier] = index.search("otter")
    (tmp_path / "second-link").replace(tmp_path / "first-link")
    assert index.search("otter")[0].snippet == "otter second"
    assert earlier.snippet == "otter first"


def test_lock_error_names_the_lock_owner(build_index, run_cli, index_directory):
    build_index(PAGES)
    with closing(CatalogWriter(index_directory, "sitesift crawl")):
        assert f"`sitesift crawl` (process {os.getpid()}" in run_cli("reindex", status=1).stderr
        assert make_url("1") in run_cli("search", "river").stdout
    run_cli("reindex")


def test_full_disk_is_reported_and_leaves_the_index_intact(
    build_index, run_cli, index_directory, monkeypatch
):
    index = build_index(PAGES)

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert "No space left" in run_cli("reindex", status=1).stderr
    assert len(search_names(index, "otter")) == 3
    assert list(index_directory.rglob("*.tmp")) == []
    run_cli("check")


def test_commit_syncs_each_file_before_any_that_references_it(
    build_index, index_directory, monkeypatch
):
    build_index(PAGES)
    synced = []
    monkeypatch.setattr(atomic, "sync_path", lambda path: synced.append(path.name))
    add_pages(index_directory, {"4": "more"})
    kinds = [name.removesuffix(".tmp").rpartition(".")[2] for name in synced]
    assert kinds == ["seg", "whoosh", "toc", "whoosh", "json", "site-index"]


@pytest.mark.parametrize("part", ["catalog", "manifest", "segment"])
def test_an_index_from_a_newer_release_is_refused(build_index, run_cli, index_directory, part):
    build_index(PAGES)
    if part == "catalog":
        with closing(sqlite3.connect(index_directory / "catalog.sqlite")) as catalog:
            catalog.execute("PRAGMA user_version = 9")
    else:
        [path] = index_directory.rglob("manifest.json" if part == "manifest" else "*.seg")
        path.write_bytes(path.read_bytes().replace(b'"format":%d' % FORMAT, b'"format":9'))
    for command in (["search", "otter"], ["check"], ["reindex"]):
        assert "Upgrade sitesift" in run_cli(*command, status=1).stderr


class PicklePayload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_command_unpickles_whooshs_table_of_contents(
    build_index, run_cli, index_directory, tmp_path
):
    build_index(PAGES)
    [toc_path] = index_directory.rglob("*.toc")
    header, start, _ = toc_path.read_bytes().partition(b"\x80")
    toc_path.write_bytes(header + pickle.dumps(PicklePayload(tmp_path / "unpickled")) + bytes(4096))
    assert start
    assert make_url("1") in run_cli("search", "river").stdout
    run_cli("check", status=1)
    for command in (["status"], ["snapshot", "copy"], ["remove", make_url("1")], ["reindex"]):
        run_cli(*command)
    assert not (tmp_path / "unpickled").exists()


@pytest.fixture
def multi_disk_index(index_directory, run_cli, tmp_path, monkeypatch):
    """Return a reader opened before two disks were added, and the scores at that time."""
    monkeypatch.setattr(segment_merger, "MAX_SEGMENT_BYTES", 10)
    store_pages(index_directory, {str(number): "otter " * number + "river" for number in range(24)})
    with open_index_writer(index_directory) as indexer:
        indexer.finalize_index()
    index, before = open_index(index_directory), get_scores(index_directory)
    for name in ("disk1", "disk2"):
        (tmp_path / name).mkdir()
        run_cli("disks", "--add", name)
    return index, before


def test_an_index_on_many_disks_gives_the_same_results(
    multi_disk_index, run_cli, index_directory, tmp_path
):
    index, before = multi_disk_index
    counts = [int(line.split("\t")[1]) for line in run_cli("disks").stdout.splitlines()]
    assert len(counts) == 3
    assert min(counts) > 0
    assert sum(counts) == len(list_segment_files(tmp_path)) == 24
    assert get_scores(index_directory) == before
    assert index.search("river").total == 24
    run_cli("check")


def test_a_missing_disk_is_an_error_until_reindex(
    multi_disk_index, run_cli, index_directory, tmp_path
):
    shutil.rmtree(tmp_path / "disk1")
    for command in (["search", "otter"], ["check"], ["disks"], ["snapshot", "copy"]):
        assert "disk1" in run_cli(*command, status=1).stderr
    run_cli("reindex")
    assert get_scores(index_directory) == multi_disk_index[1]


def test_a_snapshot_needs_no_other_disk_and_can_share_one(
    multi_disk_index, run_cli, index_directory, tmp_path
):
    run_cli("snapshot", "copy")
    manifest = json.loads((tmp_path / "copy" / "manifest.json").read_text())["manifest"]
    assert not any("/" in segment["file"] for segment in manifest["segments"])
    run_cli("disks", "--add", "disk1", "--index", "copy")
    assert get_scores(tmp_path / "copy") == multi_disk_index[1]
    run_cli("remove", "*", "--index", "copy")
    assert get_scores(index_directory) == multi_disk_index[1]


def test_directory_name_may_contain_url_metacharacters(tmp_path):
    assert search_names(write_index(tmp_path / "\xe9 a?#%41", {"1": "otter"}), "otter") == ["1"]
