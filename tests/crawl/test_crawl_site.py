"""`crawl_site`, the Python API of a crawl."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support.crawling import block_until_set, make_article, make_linked_pages

from crawler import crawl_site
from index_store import SitesiftError, UsageError, open_index


@pytest.mark.slow
def test_it_crawls_in_an_event_loop_and_refreshes_in_a_thread(serve, tmp_path, capfd):
    site = serve(make_linked_pages({"/": ["/a", "/b", "/skipped"], "/a": ["/deep"]}))
    index = tmp_path / "index"
    state_before = signal.getsignal(signal.SIGINT), list(logging.root.handlers)

    async def crawl():
        return crawl_site([site.url()], index=index, depth=1, exclude=("/skipped",), rate=None)

    result = asyncio.run(crawl())
    assert (result.index, result.page_count, result.new_count) == (index, 3, 3)
    assert result.is_complete
    assert result.outcome_counts["too-deep"] == 1
    site.pages["/b"] = make_article("changed")
    with ThreadPoolExecutor() as executor:
        result = executor.submit(crawl_site, index=index).result()
    assert (result.new_count, result.changed_count, result.unchanged_count) == (0, 1, 2)
    assert (signal.getsignal(signal.SIGINT), logging.root.handlers) == state_before
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dept": 2}, "Did you mean depth"),
        ({"headers": {"A": "b"}}, "Did you mean header"),
        ({"depth": -1}, "--depth can't be -1"),
        ({}, "There is nothing to crawl"),
    ],
)
def test_invalid_options_raise_usage_error(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        crawl_site(index=tmp_path / "index", **options)
    assert not (tmp_path / "index").exists()


def test_a_failed_crawl_raises_the_message_of_the_command(serve, tmp_path):
    with pytest.raises(SitesiftError, match=r"Can't fetch .*404"):
        crawl_site(serve({}).url(), index=tmp_path / "index")


def test_it_ignores_the_default_socket_timeout(tmp_path):
    socket.setdefaulttimeout(30)
    try:
        with pytest.raises(UsageError, match="There is nothing to crawl"):  # from the child
            crawl_site(index=tmp_path / "index")
    finally:
        socket.setdefaulttimeout(None)


@pytest.mark.parametrize("closed_descriptors", [(0, 2), (0, 1, 2)])
def test_it_crawls_with_closed_standard_streams(serve, tmp_path, closed_descriptors):
    site = serve({"/": make_article("/")})
    code = f"from crawler import crawl_site; assert crawl_site({site.url()!r}).page_count == 1"
    subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        preexec_fn=lambda: list(map(os.close, closed_descriptors)),
        check=True,
        timeout=60,
    )


def test_importing_the_package_loads_neither_scrapy_nor_the_api():
    code = "import crawler, sys; assert not {'scrapy', 'crawler.api'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_no_process_outlives_the_caller_or_shows_credentials(serve, tmp_path, signal_number):
    requested, released = threading.Event(), threading.Event()

    def respond(request):
        requested.set()
        return block_until_set(released, make_article("slow"))(request)

    site = serve({"/": make_article("home", "/slow"), "/slow": respond})
    script = tmp_path / "script.py"
    script.write_text(
        "import signal\nfrom crawler import crawl_site\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"crawl_site({site.url()!r}, auth='user:hunter2')\n"
    )
    with subprocess.Popen([sys.executable, script], cwd=tmp_path) as caller:
        try:
            assert requested.wait(60)
            children = psutil.Process(caller.pid).children(recursive=True)
            assert children
            assert not any("hunter2" in " ".join(child.cmdline()) for child in children)
            caller.send_signal(signal_number)
            assert caller.wait(60) == -signal_number
            _, alive = psutil.wait_procs(children, timeout=10)
            assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
        finally:
            released.set()
            caller.kill()
    if signal_number == signal.SIGINT:
        with open_index(tmp_path / "site-index") as index:
            assert [page.url for page in index.pages()] == [site.url()]
