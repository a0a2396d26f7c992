"""The start and the error reports of a crawl's child processes."""

import os
import shutil
from contextlib import closing

import pytest

from crawler.pipelines.index_process import IndexWriterProcess
from index_store import SitesiftError
from index_store.catalog.writer import CatalogWriter
from index_store.store.paths import SEGMENTS


def test_index_writer_error_names_a_non_utf8_directory(tmp_path):
    directory = tmp_path / os.fsdecode(b"index-\xff")
    with closing(CatalogWriter(directory, "a test")) as catalog:
        shutil.rmtree(directory / SEGMENTS, ignore_errors=True)
        (directory / SEGMENTS).touch()  # so that mkdir fails
        with closing(IndexWriterProcess(catalog)) as writer, pytest.raises(SitesiftError) as error:
            writer.finish(optimize=True, should_abort=lambda: False)
    assert str(error.value).startswith(f"Can't write to {directory}: ")


def test_usage_error_leaves_no_prestarted_child(sitesift):
    sitesift.env["PYTHONWARNINGS"] = "default::ResourceWarning"
    stderr = sitesift("crawl", "-s", "DOWNLOAD_DELAY=x", status=2).stderr
    assert stderr.startswith("sitesift: The setting DOWNLOAD_DELAY")
    assert "ResourceWarning" not in stderr
