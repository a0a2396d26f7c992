"""The commands `read` and `export`."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from index.index_builder import add_pages, make_url, write_index
from support.site import make_page

from index_store import NotFoundError, SitesiftError, UsageError, open_index
from index_store.export import export_index
from index_store.utils.worker_pool import map_in_workers

PAGE_COUNT = 300
FORMAT_1_INDEX = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture(scope="module")
def large_index(tmp_path_factory):
    """It is large enough for worker processes, and its export exceeds a pipe's buffer."""
    directory = tmp_path_factory.mktemp("export") / "index"
    write_index(
        directory, {f"p{n}": f"page {n} " + "word " * 400 for n in range(PAGE_COUNT)}
    ).close()
    return directory


def list_markdown_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.md"))


def test_crawled_page_is_read_and_exported(sitesift, serve):
    body = '<h1>Guide</h1><h2 id="setup">Setup</h2><p>Run \x1b[2J\u202e <a href="/">it</a>.</p>'
    site = serve({"/": make_page("Guide", body)})
    sitesift("crawl", site.url())
    output = sitesift("read", site.url("/#setup")).stdout
    assert output.split() == ["##", "Setup", "Run", "\\[2J", f"[it]({site.url()})."]
    assert "Did you mean #setup?" in sitesift("read", site.url("/#setpu"), status=1).stderr
    [page] = map(json.loads, sitesift("export").stdout.splitlines())
    assert list(page) == ["id", "url", "title", "language", "last_modified", "markdown"]
    section = json.loads(sitesift("export", "--sections").stdout.splitlines()[-1])
    assert section["heading_path"] == ["Guide", "Setup"]
    assert section["section_url"] == site.url("/#setup")
    sitesift("export", "--format", "llms-txt", "--output", "out")
    assert f"- [Guide]({site.url()})\n" in (sitesift.directory / "out/llms.txt").read_text()
    assert "## Setup" in (sitesift.directory / "out/llms-full.txt").read_text()


def test_format_1_index_is_exported(tmp_path):
    index = shutil.copytree(FORMAT_1_INDEX, tmp_path / "index")
    summary = export_index(index, tmp_path / "out", format="markdown")
    with open_index(index) as opened:
        assert summary.page_count == len(opened) == len(list_markdown_files(tmp_path / "out"))
        assert opened.get_markdown("http://127.0.0.1:8471/#boats").startswith(
            "## Boats\n\nFerries are running"
        )


def test_export_is_one_commit_in_crawl_order(large_index, tmp_path):
    index = shutil.copytree(large_index, tmp_path / "index")

    def change_index(page_count, total):
        if page_count == 1:
            add_pages(index, {"p299": None, "p298": "changed", "new": "new"})

    export_index(index, tmp_path / "out.jsonl", on_progress=change_index)
    pages = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [page["markdown"].split()[1] for page in pages] == list(map(str, range(PAGE_COUNT)))


def test_file_names_are_unique_and_inside_the_output_directory(tmp_path):
    names = ["a", "A", "a/", "a.html", "a.md/b", "a/index.html", "a?x=1", "a?x=/../..", "#/route"]
    names += ["..%2F..%2Fup", "%2E%2E/%2E%2E/%2E%2E/up", "%00", "con", "%C3%A9", "e%CC%81"]
    names += ["x" * 400, "x" * 401, "long-directory/" * 400]
    write_index(tmp_path / "index", {name: f"text {n}" for n, name in enumerate(names)}).close()
    export_index(tmp_path / "index", tmp_path / "out", format="markdown")
    paths = list_markdown_files(tmp_path)
    assert len({path.casefold() for path in paths}) == len(names)
    assert all(path.startswith("out/site.test/") and len(path) < 700 for path in paths)


@pytest.mark.parametrize("title", ['a: "b" #c', "---", "null", "\\ \x7f\x85\u2028\ufffe 😀"])
def test_front_matter_is_valid_yaml(tmp_path, title):
    write_index(tmp_path / "index", {"a": {"title": title, "text": "text"}}).close()
    export_index(tmp_path / "index", tmp_path / "out", format="markdown")
    fields = yaml.safe_load((tmp_path / "out/site.test/a.md").read_text().split("\n---\n")[0])
    assert (fields["title"], fields["url"]) == (title, make_url("a"))


def test_second_export_changes_only_its_own_files(tmp_path):
    index, output = tmp_path / "index", tmp_path / "out/site.test"
    names = ["kept", "old/gone", "edited", "edited-gone"]
    write_index(index, {name: f"text of {name}" for name in names}).close()
    export_index(index, output.parent, format="markdown")
    for name in ("edited.md", "edited-gone.md"):
        (output / name).write_text((output / name).read_text().replace("text", "notes"))
    shutil.copy(output / "kept.md", output / "copy.md")
    (tmp_path / "outside").mkdir()
    (output / "link").symlink_to(tmp_path / "outside")
    add_pages(index, {"kept": "new", "old/gone": None, "edited-gone": None, "link/a": "a"})
    summary = export_index(index, output.parent, format="markdown")
    assert summary.conflicts == [output / "edited.md", output / "link/a.md"]
    assert (summary.page_count, summary.removed_count) == (1, 1)
    assert list_markdown_files(output) == ["copy.md", "edited-gone.md", "edited.md", "kept.md"]
    assert "\nnew\n" in (output / "kept.md").read_text()
    assert "notes" in (output / "edited.md").read_text()
    assert list((tmp_path / "outside").iterdir()) == []


@pytest.mark.parametrize("output_format", ["jsonl", "markdown", "llms-txt"])
def test_empty_index_leaves_an_earlier_export(tmp_path, output_format):
    index, output = tmp_path / "index", tmp_path / "exports/out"

    def read_files():
        return {path: path.read_bytes() for path in output.parent.rglob("*") if path.is_file()}

    write_index(index, {"a": "text"}).close()
    export_index(index, output, format=output_format)
    expected = read_files()
    add_pages(index, {"a": None})
    with pytest.raises(NotFoundError, match="no searchable pages"):
        export_index(index, output, format=output_format)
    assert read_files() == expected


def test_export_keeps_the_files_of_other_hosts(large_index, tmp_path):
    other_index = shutil.copytree(FORMAT_1_INDEX, tmp_path / "index")
    other_count = export_index(other_index, tmp_path / "out", format="markdown").page_count
    summary = export_index(large_index, tmp_path / "out", format="markdown")
    assert (summary.removed_count, summary.kept_count) == (0, other_count)
    assert len(list_markdown_files(tmp_path / "out")) == PAGE_COUNT + other_count


@pytest.mark.parametrize(("output_format", "name"), [("jsonl", ""), ("llms-txt", "llms.txt")])
def test_edited_file_is_not_replaced(tmp_path, output_format, name):
    write_index(tmp_path / "index", {"a": "text"}).close()
    for _ in range(2):
        export_index(tmp_path / "index", tmp_path / "out", format=output_format)
    (tmp_path / "out" / name).write_text("notes")
    with pytest.raises(SitesiftError, match="not the unchanged output"):
        export_index(tmp_path / "index", tmp_path / "out", format=output_format)
    assert (tmp_path / "out" / name).read_text() == "notes"


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xml"},
        {"format": "markdown"},
        {"format": "markdown", "output": ""},
        {"format": "llms-txt", "sections": True},
    ],
)
def test_invalid_options(large_index, options):
    with pytest.raises(UsageError):
        export_index(large_index, **options)


def test_list_of_indexes_is_a_usage_error(large_index):
    with pytest.raises(UsageError, match="one index"):
        export_index([large_index, large_index])


def test_directory_as_jsonl_output_suggests_markdown(large_index, tmp_path):
    with pytest.raises(SitesiftError, match=r"is a directory.*--format markdown"):
        export_index(large_index, tmp_path)


def test_dev_stdout_may_be_redirected_to_a_file(sitesift, large_index, tmp_path):
    with (tmp_path / "out").open("w") as file:
        options = ["--index", large_index, "--output", "/dev/stdout"]
        sitesift.start("export", *options, stdout=file).communicate()
    assert len((tmp_path / "out").read_text().splitlines()) == PAGE_COUNT


def test_closed_pipe_ends_quietly(sitesift, large_index):
    process = sitesift.start("export", "--index", large_index)
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_interrupt_ends_quietly(sitesift, large_index):
    process = sitesift.start("export", "--index", large_index, start_new_session=True)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("", 130)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_is_a_one_line_error(sitesift, large_index):
    with Path("/dev/full").open("w") as full_device:
        process = sitesift.start("export", "--index", large_index, stdout=full_device)
    [message] = process.stderr.read().splitlines()
    assert "No space left" in message
    assert process.wait() == 1


def test_threaded_script_without_main_guard_does_not_fork(large_index, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from index_store.export import export_index\n"
        "os.register_at_fork(before=lambda: print('forked'))\n"
        "print(ThreadPoolExecutor().submit(export_index, *sys.argv[1:]).result().page_count)\n"
    )
    command = [sys.executable, script, large_index, tmp_path / "out.jsonl"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == (f"{PAGE_COUNT}\n", "")


def test_worker_failure_is_raised_in_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        list(map_in_workers(int, ["1", "x"], 2))
    with pytest.raises(SitesiftError, match="worker process was killed"):
        list(map_in_workers(os._exit, [1] * 10, 2))


def test_workers_ignore_the_default_socket_timeout():
    socket.setdefaulttimeout(30)
    try:
        assert list(map_in_workers(int, ["1", "2", "3"], 2)) == [1, 2, 3]
    finally:
        socket.setdefaulttimeout(None)
