"""Slow requests, idle connections and overwritten files."""

import asyncio
import resource
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from support.command import wait_until

from index_store.analysis.folding import fold_accents
from index_store.analysis.tokenizer import tokenize_text
from index_store.web import executor
from index_store.web.executor import ClientState, JobCancelledError, TimeSlicedExecutor


def run_scenario(scenario):
    asyncio.run(asyncio.wait_for(scenario(TimeSlicedExecutor()), 60))


def tokenize_until(event):
    while not event.is_set():
        list(tokenize_text(fold_accents("héron")))


def test_jobs_of_a_disconnected_client_are_stopped_or_never_started():
    client, finished, started = ClientState(), threading.Event(), []

    async def scenario(scheduler):
        running = asyncio.create_task(scheduler.run(lambda: tokenize_until(finished), client))
        await asyncio.sleep(0)
        try:
            assert await scheduler.run(lambda: "answered", ClientState()) == "answered"
            client.is_disconnected = True
            for job in (running, scheduler.run(lambda: started.append(1), client)):
                with pytest.raises(JobCancelledError):
                    await job
        finally:
            finished.set()

    run_scenario(scenario)
    assert not started


def test_only_slow_jobs_are_rejected_at_the_background_limit():
    finished = threading.Event()

    async def scenario(scheduler):
        count = executor.MAX_BACKGROUND_JOBS
        blocked = asyncio.gather(
            *(scheduler.run(finished.wait, ClientState()) for _ in range(count))
        )
        await asyncio.sleep(0)
        try:
            with pytest.raises(JobCancelledError):
                await scheduler.run(lambda: tokenize_until(finished), ClientState())
            assert await scheduler.run(lambda: "answered", ClientState()) == "answered"
        finally:
            finished.set()
        assert all(await blocked)

    run_scenario(scenario)


def test_new_connections_get_a_short_time_slice_beside_a_slow_job(monkeypatch):
    finished = threading.Event()
    monkeypatch.setattr(executor, "_SLOW_JOB_WINDOW_SECONDS", 3600)

    async def scenario(scheduler):
        blocked = [asyncio.create_task(scheduler.run(finished.wait, ClientState()))]
        await asyncio.sleep(0)
        try:
            await scheduler.run(lambda: None, ClientState())
            monkeypatch.setattr(executor, "TIME_SLICE_SECONDS", 3600)  # it would never end
            blocked.append(asyncio.create_task(scheduler.run(finished.wait, ClientState())))
            await asyncio.sleep(0)
            assert await scheduler.run(lambda: "answered", ClientState()) == "answered"
        finally:
            finished.set()
        await asyncio.gather(*blocked)

    run_scenario(scenario)


def test_idle_connections_are_evicted_and_time_out(crawled, start_server):
    server = start_server("--index", crawled.index)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (256, 256))
    with ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        idle = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(260)]
        idle[-1].sendall(b"GET / HTTP/1.1\r\nHost: loc")
        assert server.get("/api/search", q="cider").json["total"] == 2
        assert [idle[index].recv(1) for index in (0, -2, -1)] == [b""] * 3
    server.process.terminate()
    assert not server.process.stderr.read()


def test_an_overwritten_segment_gives_503_until_it_is_restored(crawled, start_server, tmp_path):
    crawled("snapshot", tmp_path / "copy")
    server = start_server("--index", tmp_path / "copy")
    path = next((tmp_path / "copy").rglob("*.seg"))
    content = path.read_bytes()
    half = len(content) // 2
    for damaged in (b"", content[:half], content[:half].ljust(len(content), b"\xff")):
        path.write_bytes(damaged)
        for route in ("/api/search?q=cider", "/?q=cider", "/health"):
            assert server.get(route).status == 503
        path.write_bytes(content)
        wait_until(lambda: server.get("/health").status == 200)
        assert server.get("/api/search", q="cider").json["total"] == 2
    assert path.name in server.process.stderr.readline()


def test_truncation_during_a_request_is_survived(crawled, tmp_path):
    crawled("snapshot", tmp_path / "copy")
    script = """
import sys
from index_store import open_index
from index_store.web import bus_errors, index_errors
bus_errors.install_handler()
index = open_index(sys.argv[1])
def read_truncated_segment():
    segment = index._readers.get().segments[0]
    segment.path.write_bytes(b"")
    return bytes(segment.content)
try:
    index_errors.IndexGuard(index).call_handler(read_truncated_segment)
except Exception as error:
    print(error.status_code, bus_errors.fault_count)
"""
    command = [sys.executable, "-c", script, tmp_path / "copy"]
    assert subprocess.check_output(command, env=crawled.env, timeout=60) == b"503 1\n"
