"""Resuming a crawl after signals, crashes and write errors."""

import random
import resource
import signal
import threading

import psutil
import pytest
from support.command import wait_until
from support.crawling import (
    block_until_set,
    list_fetched_pages,
    make_article,
    make_linked_pages,
    make_word,
)
from support.site import StubResponse, make_page, make_redirect

from index_store import open_index

PAGE_COUNT, BLOCKED_PATH = 120, "/60"
QUERIES = ["common", make_word(1), f"{make_word(2)} {make_word(3)}"]


def make_site_pages():
    rng, pages = (
        random.Random(1),
        {"/moved": make_redirect("/99"), "/gone": StubResponse(status=404)},
    )
    for number in range(PAGE_COUNT):
        links = [2 * number + 1, 2 * number + 2, rng.randrange(number + 1), "moved", "gone"]
        text = " ".join(make_word(rng.randrange(20)) for _ in range(rng.randrange(5, 40)))
        pages[f"/{number}"] = make_page(
            make_word(number), f"common {text}", [f"/{target}" for target in links]
        )
    return pages | {"/110": pages["/20"]}


def snapshot_index(sitesift):
    return list(sitesift.get_depths().items()), [sitesift.search_scores(query) for query in QUERIES]


def is_stored(diagnosis):
    """A prefetched duplicate is stored, but stays pending until the traversal reaches it."""
    return diagnosis.outcome not in ("pending", "unknown") or "stored" in diagnosis.reason


@pytest.fixture(scope="module")
def baseline(make_crawl_fixture):
    site, sitesift = make_crawl_fixture(make_site_pages())
    sitesift.crawl(site.url("/0"))
    return site, snapshot_index(sitesift)


@pytest.fixture
def blocked_crawl(baseline, sitesift):
    """A crawl that is blocked on one page, and has committed every other reachable URL."""
    site, gate = baseline[0], threading.Event()
    site.pages = make_site_pages() | {
        BLOCKED_PATH: block_until_set(gate, make_site_pages()[BLOCKED_PATH])
    }
    process = sitesift.start("crawl", site.url("/0"), "-s", "DOWNLOAD_TIMEOUT=100")
    wait_until(lambda: (sitesift.index / "manifest.json").exists())
    wait_until(lambda: len(sitesift.search_paths("common")) >= PAGE_COUNT - 2)
    # /121 and /122 are linked only from BLOCKED_PATH. /110, a duplicate, has no links of its own.
    numbers = set(range(2 * PAGE_COUNT + 1)) - {121, 122, 221, 222}
    paths = {"/moved", "/gone", *(f"/{number}" for number in numbers)} - {BLOCKED_PATH}
    with open_index(sitesift.index) as index:
        wait_until(lambda: all(is_stored(index.why(site.url(path))) for path in paths))
    yield site, process, gate
    gate.set()


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    "stop_signal", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_a_stopped_crawl_resumes_to_the_same_pages_and_rankings(
    baseline, blocked_crawl, sitesift, stop_signal
):
    site, process, gate = blocked_crawl
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(stop_signal)
    stderr = process.communicate(timeout=30)[1]
    assert children and wait_until(lambda: all(map(has_exited, children)))
    if stop_signal != signal.SIGKILL:
        assert process.returncode == 130
        assert (
            stderr.endswith("To go on, run the same command again.\n") and stderr.count("\n") == 1
        )
    assert (sitesift.get_status().running, sitesift.get_status().crawl.state) == (
        False,
        "interrupted",
    )
    gate.set()
    site.log.clear()
    assert "Resuming" in sitesift.crawl(site.url("/0"))
    fetched_paths = {path for path in list_fetched_pages(site) if "404check" not in path}
    assert fetched_paths <= {BLOCKED_PATH, "/121", "/122"}
    assert snapshot_index(sitesift) == baseline[1]


def test_repeated_kills_lose_and_duplicate_no_page(baseline, sitesift):
    site, rng = baseline[0], random.Random(2)
    site.pages = {
        path: StubResponse(html, delay=rng.random() / 2) if isinstance(html, str) else html
        for path, html in make_site_pages().items()
    }

    def kill_after(request_count):
        site.log.clear()
        process = sitesift.start("crawl", site.url("/0"))
        wait_until(sitesift.index.exists)
        wait_until(lambda: len(site.log) >= request_count or process.poll() is not None)
        process.kill()
        process.communicate()

    for request_count in (0, 1, 40, 60):
        kill_after(request_count)
    sitesift.crawl(site.url("/0"))
    assert snapshot_index(sitesift) == baseline[1]
    sitesift("check")


def test_a_running_crawl_shows_in_status_opens_no_port_and_locks_the_index(blocked_crawl, sitesift):
    site, process, _ = blocked_crawl
    [status] = sitesift.run_json("status")
    assert status["running"] and status["pending"] >= 1
    assert sitesift.get_outcome(site.url(BLOCKED_PATH)) == "pending"
    assert psutil.CONN_LISTEN not in {
        c.status for c in psutil.Process(process.pid).net_connections()
    }
    assert f"process {process.pid}" in sitesift.crawl(site.url("/0"), status=1)


def test_sigint_leaves_fetched_pages_searchable(serve, sitesift):
    gate = threading.Event()
    site = serve(
        make_linked_pages({"/": ["/a"], "/a": ["/b"]})
        | {"/b": block_until_set(gate, make_article("/b"))}
    )
    process = sitesift.start("crawl", site.url())
    wait_until(lambda: "/b" in site.requested_paths)
    process.send_signal(signal.SIGINT)
    assert "Stopped, with 2 pages" in process.communicate(timeout=30)[1]
    assert sitesift.search_paths(make_word("/a")) == ["/a"]
    gate.set()


def test_a_killed_indexer_stops_the_crawl_with_a_message(baseline, blocked_crawl, sitesift):
    site, process, gate = blocked_crawl
    [indexer] = (
        c for c in psutil.Process(process.pid).children() if "index_process" in c.cmdline()[3]
    )
    indexer.kill()
    assert "run the same command again" in process.communicate(timeout=30)[1]
    assert process.returncode == 1
    gate.set()
    sitesift.crawl(site.url("/0"))
    assert snapshot_index(sitesift) == baseline[1]


@pytest.mark.parametrize("max_file_bytes", [0, 150_000, 1_000_000])
def test_a_full_disk_gives_a_one_line_error_and_leaves_the_index_intact(
    serve, sitesift, max_file_bytes
):
    rng, site = random.Random(3), serve(make_linked_pages({"/": ["/a"]}))
    sitesift.crawl(site.url())
    large_pages = {
        f"/{n}": make_page(make_word(n), rng.randbytes(50_000).hex(" ", 4)) for n in range(30)
    }
    site.pages |= large_pages | {"/a": make_article("/a", *large_pages)}
    # A limit on the size of files fails writes as a full disk does, and needs no privilege.
    process = sitesift.start(
        "crawl",
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)
        ),
    )
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert stderr.startswith("sitesift: Can't write to site-index") and stderr.count("\n") == 1
    assert sitesift.search_paths(make_word("/a")) == ["/a"]
    sitesift("check")
    sitesift.crawl()
    assert len(sitesift.list_paths()) == 32
