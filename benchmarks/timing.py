"""Measuring the wall time and memory of processes."""

import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil


def remove_directory(path):
    shutil.rmtree(path, ignore_errors=True)
    return path


def time_command(*command, allowed=(0,)):
    started = time.perf_counter()
    completed = subprocess.run(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if completed.returncode not in allowed:
        sys.exit(f"{command} failed: {completed.stderr.decode()[-2000:]}")
    return time.perf_counter() - started


def measure_time_and_memory(*command):
    """Peak memory is the sum of the processes' proportional set sizes, sampled every 0.2 s."""
    peak, is_done = 0, threading.Event()

    def sample_memory():
        nonlocal peak
        while not is_done.wait(0.2):
            with suppress(psutil.Error):
                processes = psutil.Process().children(recursive=True)
                ours = [p for p in processes if "generated_site" not in " ".join(p.cmdline())]
                peak = max(peak, sum(process.memory_full_info().pss for process in ours))

    watcher = threading.Thread(target=sample_memory)
    watcher.start()
    try:
        return time_command(*command), peak / 1e6
    finally:
        is_done.set()
        watcher.join()


def time_each_call(function, arguments):
    """Return the sorted durations, in seconds, of `function` on each of `arguments`."""
    times = []
    for argument in arguments:
        started = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - started)
    return sorted(times)
