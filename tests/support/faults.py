"""Fault injection into the processes of a command under test."""

import os
import textwrap
from contextlib import contextmanager


@contextmanager
def run_at_startup(sitesift, code):
    """Run `code` in each Python process that `sitesift` starts, in place of the fake network."""
    directory = sitesift.directory / "faults"
    directory.mkdir(exist_ok=True)
    (directory / "sitecustomize.py").write_text(f"import sys\n{textwrap.dedent(code)}")
    original_env = sitesift.env
    paths = filter(None, [str(directory), original_env.get("PYTHONPATH")])
    sitesift.env = original_env | {"PYTHONPATH": os.pathsep.join(paths)}
    try:
        yield
    finally:
        sitesift.env = original_env


def inject_socket_error(sitesift, port, error_name):
    """Make each connection to `port` fail with the errno named `error_name`."""
    code = f"""
        import errno, socket

        def connect(self, address, connect=socket.socket.connect):
            if address[1] == {port}:
                raise OSError(errno.{error_name}, "injected")
            return connect(self, address)

        socket.socket.connect = connect
    """
    return run_at_startup(sitesift, code)
