"""Installing, replacing, copying and verifying the index's model."""

import shutil
import signal
import sys

import pytest
from index.index_builder import get_names, write_index
from support.command import find_free_port
from support.embedding_models import write_model
from support.faults import run_at_startup
from support.site import make_page

from index_store import open_index
from index_store.admin.check import check_index
from index_store.admin.reindex import rebuild_index
from index_store.admin.snapshot import write_snapshot
from index_store.errors import DamagedIndexError, SitesiftError
from index_store.store.manifest import read_manifest


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "tiny")


@pytest.fixture
def semantic_index(index_directory, model):
    write_index(index_directory, {"garage": "car repair", "clinic": "doctor fee"})
    rebuild_index(index_directory, model=model)
    return index_directory


def list_model_files(index_directory):
    return sorted((index_directory / "model").iterdir())


def find_garage(index_directory):
    return get_names(open_index(index_directory).search("automobile")) == ["garage"]


def test_a_snapshot_holds_its_model(semantic_index, model, tmp_path):
    shutil.rmtree(model)
    write_snapshot(semantic_index, tmp_path / "copy")
    shutil.rmtree(semantic_index)
    assert check_index(tmp_path / "copy") == []
    rebuild_index(tmp_path / "copy")
    assert find_garage(tmp_path / "copy")


def test_no_semantic_deletes_the_model_but_open_hits_stay_readable(semantic_index):
    index = open_index(semantic_index)
    [hit] = index.search("automobile")
    rebuild_index(semantic_index, no_semantic=True)
    assert list_model_files(semantic_index) == []
    assert hit.snippet == "car repair"
    assert index.search("automobile").total == 0


@pytest.mark.parametrize("problem", ["missing", "checksum"])
def test_check_reports_a_damaged_model_and_reindex_repairs_it(semantic_index, problem):
    [path] = list_model_files(semantic_index)
    if problem == "missing":
        path.unlink()
        with pytest.raises(DamagedIndexError, match="sitesift reindex"):
            find_garage(semantic_index)
    else:
        path.write_bytes(path.read_bytes()[:-100] + b"x" * 100)
    [message] = check_index(semantic_index)
    assert problem in message
    assert open_index(semantic_index).search("car", rank="bm25").total == 1
    rebuild_index(semantic_index)
    assert check_index(semantic_index) == []
    assert find_garage(semantic_index)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"{}", b"version https://git-lfs"])
def test_a_bad_model_directory_changes_nothing(semantic_index, tmp_path, file, content):
    path = write_model(tmp_path / "bad") / file
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SitesiftError, match="as a Model2Vec model"):
        rebuild_index(semantic_index, model=path.parent)
    assert find_garage(semantic_index)


def test_a_missing_extra_is_named(semantic_index, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(SitesiftError, match=r"sitesift\[semantic\]"):
        rebuild_index(semantic_index, model="owner/name")


def test_a_failed_download_stops_the_crawl_before_it_starts(sitesift, serve, tmp_path):
    site = serve({"/": make_page("Home", "car")})
    sitesift.env = {k: v for k, v in sitesift.env.items() if not k.startswith("HF_")} | {
        "HF_HOME": str(tmp_path / "cache"),
        "HF_ENDPOINT": f"http://127.0.0.1:{find_free_port()}",
    }
    stderr = sitesift("crawl", site.url(), "--semantic", status=1).stderr
    assert "Can't download" in stderr
    assert "--model DIR" in stderr
    assert not site.requested_paths
    assert not sitesift.index.exists()


def test_a_writer_killed_while_changing_the_model_loses_nothing(semantic_index, sitesift, tmp_path):
    kill_at_commit = """
        import os
        sys.addaudithook(
            lambda event, arguments: event == "os.rename"
            and str(arguments[1]).endswith("manifest.json")
            and os.kill(os.getpid(), 9)
        )
    """
    other = write_model(tmp_path / "other", seed=1, dimensions=64)
    with run_at_startup(sitesift, kill_at_commit):
        sitesift("reindex", "--model", other, status=-signal.SIGKILL)
    assert len(list_model_files(semantic_index)) == 2
    assert find_garage(semantic_index)
    write_snapshot(semantic_index, tmp_path / "copy")
    assert find_garage(tmp_path / "copy")
    write_index(semantic_index, {"harbor": "boat"})
    assert len(list_model_files(semantic_index)) == 1
    assert check_index(semantic_index) == []
    assert find_garage(semantic_index)


@pytest.mark.parametrize(("language", "expected"), [("en-GB", "english"), ("de", "multilingual")])
def test_the_default_model_follows_the_language(sitesift, serve, tmp_path, language, expected):
    site = serve({"/": f'<html lang="{language}"><title>Garage</title><p>car repair'})
    defaults = f"""
        from index_store.admin import semantic_options
        semantic_options.ENGLISH_MODEL = "{write_model(tmp_path / "english")}"
        semantic_options.MULTILINGUAL_MODEL = "{write_model(tmp_path / "multilingual", seed=1)}"
    """
    with run_at_startup(sitesift, defaults):
        sitesift("crawl", site.url(), "--semantic")
    assert read_manifest(sitesift.index).settings.model.startswith(f"{tmp_path / expected}@")
    assert len(list_model_files(sitesift.index)) == 1
    assert sitesift.search_paths("automobile") == ["/"]
