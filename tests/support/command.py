"""The `sitesift` command, run as a user runs it."""

import json
import os
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit


class Sitesift:
    """Runs commands in `directory`, so the index is `directory / "site-index"`."""

    def __init__(self, directory):
        self.directory = directory
        self.index = directory / "site-index"
        self.env = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        self._processes = []

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [sys.executable, "-m", "crawler", *map(str, arguments)]
        process = subprocess.Popen(command, cwd=self.directory, env=self.env, text=True, **options)
        self._processes.append(process)
        return process

    def __call__(self, *arguments, status=0, timeout=120):
        process = self.start(*arguments)
        stdout, stderr = process.communicate(timeout=timeout)
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def run_json(self, *arguments):
        """Run a command with --json, and return the list of objects that it prints."""
        return [json.loads(line) for line in self(*arguments, "--json").stdout.splitlines()]

    def list_paths(self):
        return [get_path(page["url"]) for page in self.run_json("pages")]

    def search_paths(self, query):
        [results] = self.run_json("search", query, "--limit", 1000)
        return [] if results["corrected"] else [get_path(hit["url"]) for hit in results["hits"]]

    def run_why(self, url):
        return self.run_json("why", url)[0]

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                process.kill()
                process.communicate()


def get_path(url):
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
