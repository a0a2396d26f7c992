"""A real OpenSearch node on loopback."""

import fcntl
import json
import shutil
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from support.command import is_listening, wait_until

SCRIPT = Path(__file__).parents[2] / "scripts" / "opensearch"
# Ports below the ephemeral range, as the script also binds the port + 100.
PORTS = range(19200, 19300)


class Node:
    """Allocates index names on the node at `url`, and deletes those indexes on `close`."""

    def __init__(self, url):
        self.url = url.rstrip("/")
        self._names = []

    def create_location(self):
        """Return the location of an index that does not exist yet."""
        self._names.append(f"sitesift-test-{uuid.uuid4().hex[:12]}")
        return f"opensearch+{self.url}/{self._names[-1]}"

    def request(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(
            self.url + path, data, {"Content-Type": "application/json"}, method=method
        )
        with build_opener(ProxyHandler({})).open(request, timeout=120) as response:
            return json.load(response)

    def close(self):
        for name in self._names:
            self.request("DELETE", f"/{name}*")


def get_index_name(location):
    return location.rpartition("/")[2]


@contextmanager
def share_node(installation, state_directory):
    """Yield the URL of a node that all processes with the same `state_directory` share.

    Each user holds a shared lock, and the process that started the node stops it after the last.
    """
    with (state_directory / "opensearch-users").open("w") as users, ExitStack() as stack:
        with (state_directory / "opensearch-port").open("a+") as port_file:
            fcntl.flock(port_file, fcntl.LOCK_EX)
            fcntl.flock(users, fcntl.LOCK_SH)
            port_file.seek(0)
            port = int(port_file.read() or 0)
            if not port or not is_listening(port):
                port = stack.enter_context(run_node(installation, state_directory))
                stack.callback(fcntl.flock, users, fcntl.LOCK_EX)
                port_file.truncate(0)
                port_file.write(str(port))
        yield f"http://127.0.0.1:{port}"


@contextmanager
def run_node(installation, log_directory):
    port = next(port for port in PORTS if not is_listening(port) and not is_listening(port + 100))
    log_path = log_directory / "opensearch.log"
    with log_path.open("w") as log:
        command = ["bash", SCRIPT, installation, str(port)]
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), timeout=300)
        assert process.poll() is None, log_path.read_text()
        Node(f"http://127.0.0.1:{port}").request("GET", "/_cluster/health?wait_for_status=yellow")
        yield port
    finally:
        process.kill()
        process.wait()
        shutil.rmtree(Path(installation) / f"node-{port}", ignore_errors=True)
