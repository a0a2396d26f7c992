import json
import os
from typing import NamedTuple

import pytest
from index.index_builder import write_index

from index_store.cli.main import COMMANDS, run_command


class CapturedOutput(NamedTuple):
    stdout: str
    stderr: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture(autouse=True)
def disable_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def index_directory(tmp_path):
    return tmp_path / "site-index"


@pytest.fixture
def build_index(index_directory):
    """Return a function that indexes pages and returns an Index."""
    return lambda pages: write_index(index_directory, pages)


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in-process, which is faster than a subprocess."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        returned = run_command(list(map(str, arguments)), COMMANDS)
        output = CapturedOutput(*capsys.readouterr())
        assert returned == status, output.stderr
        return output

    return command
