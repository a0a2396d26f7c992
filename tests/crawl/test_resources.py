"""This machine's limits and failures: descriptors, CPU time, child processes, pipes and disks."""

import errno
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from support.command import wait_until
from support.crawling import (
    Crawler,
    block_until_set,
    make_article,
    make_linked_pages,
    make_word,
)
from support.faults import inject_socket_error, run_at_startup

from crawler.utils import watchdog
from crawler.utils.resources import detect_exhaustion


def limit_resource(kind, limit):
    return lambda: resource.setrlimit(kind, (limit, limit))


def wait_for_exit(process, status):
    stdout, stderr = process.communicate(timeout=300)
    assert process.returncode == status and "Traceback" not in stderr, stderr
    return stdout + stderr


def find_children(process, module):
    return [c for c in psutil.Process(process.pid).children() if module in c.cmdline()]


@pytest.mark.parametrize(("host_count", "max_files"), [(2500, 1024), (300, 96)])
def test_more_hosts_than_descriptors_are_all_crawled(serve, sitesift, host_count, max_files):
    site = serve({"/": lambda request: make_article(request.headers["Host"])})
    # Public and private addresses use separate connection pools. All lead to the test's server.
    hosts = [
        f"127.1.{number // 250}.{number % 250 + 1}" if number % 2 else f"host{number}.test"
        for number in range(host_count)
    ]
    seeds = [f"http://{host}:{site.port}/" for host in hosts]
    (sitesift.directory / "seeds.txt").write_text("\n".join(seeds))
    limit = limit_resource(resource.RLIMIT_NOFILE, max_files)
    wait_for_exit(sitesift.start("crawl", "--seeds", "seeds.txt", preexec_fn=limit), 0)
    assert sorted(sitesift.list_urls()) == sorted(seeds)


@pytest.mark.parametrize("name", ["EMFILE", "ENFILE", "ENOBUFS", "ENOMEM"])
def test_exhaustion_fails_the_crawl_and_not_the_url(serve, sitesift, name):
    site, other = serve(), serve({"/": make_article("other")})
    site.pages = make_linked_pages({"/": [other.url()]})
    with inject_socket_error(sitesift, other.port, name):
        stderr = sitesift.crawl(site.url(), "--scope", "web", status=1)
    assert f"This machine ran out of resources: {os.strerror(getattr(errno, name))}" in stderr
    assert not sitesift.get_status().outcomes.get("failed")
    sitesift.crawl()
    assert sitesift.list_urls() == [site.url(), other.url()]


def test_a_failed_lookup_is_exhaustion_only_if_no_descriptor_is_available():
    error = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    assert detect_exhaustion(error) is None
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        exhaustion = detect_exhaustion(error)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert "ulimit -n" in str(exhaustion)


def test_the_extraction_limit_counts_cpu_time_only(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/sleeps", "/spins"]}))
    code = """
        if "crawler.extract.process" in sys.orig_argv:
            import time
            import crawler.limits
            from crawler.extract import formats

            def extract(source, extract=formats.extract):
                time.sleep(3 if source.url.endswith("/sleeps") else 0)
                while source.url.endswith("/spins"):
                    pass
                return extract(source)

            crawler.limits.MAX_EXTRACT_SECONDS, formats.extract = 2, extract
    """
    with run_at_startup(sitesift, code):
        sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", "/sleeps"]
    assert "CPU time" in sitesift.diagnose_url(site.url("/spins")).reason


def start_blocked_crawl(serve, sitesift):
    """Return a crawl that waits for /blocked until the returned event is set."""
    site, release = serve(make_linked_pages({"/": ["/blocked"]})), threading.Event()
    site.pages["/blocked"] = block_until_set(release, make_article("/blocked"))
    process = sitesift.start("crawl", site.url(), "-s", "DOWNLOAD_TIMEOUT=100")
    wait_until(lambda: "/blocked" in site.requested_paths)
    return process, release


def test_a_stopped_extractor_is_replaced_and_loses_no_page(serve, sitesift):
    process, release = start_blocked_crawl(serve, sitesift)
    extractors = find_children(process, "crawler.extract.process")
    assert extractors
    for extractor in extractors:
        extractor.suspend()
    release.set()
    wait_for_exit(process, 0)
    assert sitesift.list_paths() == ["/", "/blocked"]
    assert not any(extractor.is_running() for extractor in extractors)


def test_extractors_that_stall_repeatedly_fail_the_crawl(serve, sitesift):
    site = serve({"/": make_article("/")})
    code = """
        if "crawler.extract.process" in sys.orig_argv:
            import time
            time.sleep(600)
        from crawler.utils import watchdog
        watchdog.BLOCKED_TIMEOUT_SECONDS = 2 if "crawl" in sys.orig_argv else 60
    """
    code += """
        from crawler.pipelines.index_process import IndexWriterProcess
        IndexWriterProcess.poll = lambda self: False  # its heartbeat needs a longer timeout
    """
    with run_at_startup(sitesift, code):
        assert "An extractor made no progress" in sitesift.crawl(site.url(), status=1)
    assert sitesift.get_outcome(site.url()) == "pending"


@pytest.mark.parametrize("is_finishing", [False, True])
def test_a_stopped_index_writer_fails_the_crawl(serve, sitesift, is_finishing):
    process, release = start_blocked_crawl(serve, sitesift)
    [writer] = find_children(process, "crawler.pipelines.index_process")
    writer.suspend()
    if is_finishing:
        release.set()
    assert "The index writer was stopped" in wait_for_exit(process, 1)
    release.set()
    sitesift.crawl()
    assert sitesift.list_paths() == ["/", "/blocked"]


@pytest.mark.parametrize(
    ("code", "is_stopped", "clock_steps", "expected"),
    [
        ("input()", False, [1] * 100, "made no progress for 60 s"),
        ("input()", True, [1] * 10, "was stopped by a signal for 5 s"),
        ("input()", True, [1, 86_400, 1], None),
        ("while True: pass", False, [1] * 100, None),
    ],
    ids=["blocked", "stopped", "machine suspended", "busy"],
)
def test_the_watchdog_reports_only_a_stall(monkeypatch, code, is_stopped, clock_steps, expected):
    command = [sys.executable, "-c", f"print(flush=True)\n{code}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            status = "sleeping" if code == "input()" else "running"
            if is_stopped:
                child.send_signal(signal.SIGSTOP)
                status = "stopped"
            wait_until(lambda: psutil.Process(child.pid).status() == status)
            now = 0
            with monkeypatch.context() as patch:
                patch.setattr(watchdog.time, "monotonic", lambda: now)
                child_watchdog = watchdog.Watchdog(child.pid)
                for step in clock_steps:
                    now += step
                    stall = child_watchdog.detect_stall()
        finally:
            child.kill()
    assert stall == expected


@pytest.mark.parametrize(("path", "status"), [("/", 0), ("/missing", 1)])
@pytest.mark.parametrize("is_pipe", [True, False], ids=["closed pipe", "closed descriptors"])
def test_closed_output_does_not_change_the_exit_status(serve, sitesift, path, status, is_pipe):
    site = serve({"/": make_article("/")})
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = sitesift.start(
        *("crawl", site.url(path), "-s", "LOG_LEVEL=INFO"),
        stdout=write_end,
        stderr=write_end,
        preexec_fn=None if is_pipe else lambda: os.closerange(1, 3),
    )
    os.close(write_end)
    assert process.wait(120) == status


def test_search_works_when_no_file_can_grow(serve, sitesift):
    site = serve({"/": make_article("/")})
    sitesift.crawl(site.url())
    limit = limit_resource(resource.RLIMIT_FSIZE, 0)
    sitesift.env["PYTHONDONTWRITEBYTECODE"] = "1"
    process = sitesift.start("search", make_word("/"), preexec_fn=limit)
    assert site.url() in wait_for_exit(process, 0)


_SEARCH_AS_USER = """
import os, sys
from index_store import open_index

def search():
    with open_index("site-index") as index:
        return [hit.snippet for hit in index.search(sys.argv[1])]

search()  # imports every module, which the other user may be unable to read
os.setgroups([]), os.setgid(65534), os.setuid(65534)
print(search())
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to search as another user")
@pytest.mark.parametrize("is_crawling", [False, True])
@pytest.mark.slow
def test_another_user_who_searches_leaves_no_files(serve, is_crawling):
    with tempfile.TemporaryDirectory() as name, closing(Crawler(Path(name))) as sitesift:
        process, release = start_blocked_crawl(serve, sitesift)
        wait_until(lambda: sitesift.search_paths(make_word("/")))
        if not is_crawling:
            release.set()
            wait_for_exit(process, 0)
        sitesift.directory.chmod(0o755)
        sitesift.index.chmod(0o1777)
        command = [sys.executable, "-c", _SEARCH_AS_USER, make_word("/")]
        output = subprocess.check_output(command, cwd=name, env=sitesift.env, text=True)
        assert f"tells of {make_word('/')}" in output
        assert {path.stat().st_uid for path in sitesift.index.iterdir()} == {0}
        release.set()
        assert process.wait(120) == 0
