"""Child processes that exit when their parent does, even if it is killed."""

import atexit
import fcntl
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from importlib import import_module

from index_store.utils.allocator import tune_allocator

type ChildProcess = subprocess.Popen[bytes]

_prestarted_children = defaultdict[str, list[tuple[ChildProcess, socket.socket]]](list)


def prestart_child(module: str) -> None:
    """Start a child for a later `start_child`, so that it imports on another core meanwhile."""
    with suppress(OSError):  # `start_child` tries again, and reports it
        _prestarted_children[module].append(_spawn_child(module))


@atexit.register
def _kill_unused_children() -> None:
    for children in _prestarted_children.values():
        for child, channel in children:
            kill_child(child)
            channel.close()


def start_child(module: str) -> tuple[ChildProcess, socket.socket]:
    """Run `module.main(channel)` in a child process, and return it with our end of `channel`."""
    children = _prestarted_children[module]
    return children.pop() if children else _spawn_child(module)


def _spawn_child(module: str) -> tuple[ChildProcess, socket.socket]:
    # Not multiprocessing, whose children import the parent's main module and all of its imports.
    search_path = list(map(str, sys.path))
    code = f"import sys; sys.path[:] = {search_path!r}; import {__name__} as m; m.run_child()"
    channel, child_channel = socket.socketpair()
    with channel, child_channel, ExitStack() as stack:
        child_channel.setblocking(True)  # `socket.setdefaulttimeout` sets O_NONBLOCK on both ends
        # If the caller has closed a standard stream, `child_channel` may have its descriptor.
        descriptor = fcntl.fcntl(child_channel, fcntl.F_DUPFD_CLOEXEC, 3)
        stack.callback(os.close, descriptor)
        process = subprocess.Popen(
            [sys.executable, "-c", code, module, str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=None if _is_inheritable(1) else subprocess.DEVNULL,
            stderr=None if _is_inheritable(2) else subprocess.DEVNULL,
            pass_fds=[descriptor],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # only the parent receives Ctrl-C, and it stops its children
        )
        parent_channel = socket.socket(fileno=channel.detach())
    parent_channel.setblocking(True)
    return process, parent_channel


def _is_inheritable(descriptor: int) -> bool:
    try:
        return os.get_inheritable(descriptor)
    except OSError:  # it is closed
        return False


def kill_child(child: ChildProcess) -> None:
    child.kill()
    child.wait()
    if child.stdin:
        child.stdin.close()


def run_child() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    tune_allocator()
    if sys.platform == "linux":
        # Without SCHED_BATCH, each wakeup of the child preempts the parent.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    threading.Thread(target=_exit_on_parent_eof, daemon=True).start()
    with suppress(ConnectionError):  # the parent has exited
        import_module(sys.argv[1]).main(socket.socket(fileno=int(sys.argv[2])))
    os._exit(0)


def _exit_on_parent_eof() -> None:
    os.read(0, 1)
    os._exit(1)
