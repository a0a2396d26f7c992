import subprocess

import pytest
from support.command import find_free_port, is_listening, wait_until
from support.requirements import require_program


class RedisServer:
    """A real Redis that keeps nothing on disk, so a kill loses all its data."""

    def __init__(self, directory):
        self.port = find_free_port()
        self.url = f"redis://:opensesame@127.0.0.1:{self.port}/0"
        self._directory = directory
        self.start()

    def start(self, *arguments):
        command = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        command += ["--save", "", "--requirepass", "opensesame", *map(str, arguments)]
        self._process = subprocess.Popen(command, cwd=self._directory, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def kill(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def redis(tmp_path):
    pytest.importorskip("redis")
    server = RedisServer(tmp_path)
    yield server
    server.kill()
