"""Text formatting shared by the CLI, the web server and the crawler."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TextIO

CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""Terminal control characters, line separators and bidirectional overrides."""


def strip_control_characters(text: object) -> str:
    return CONTROL_CHARACTERS.sub(" ", str(text))


def print_message(message: str) -> None:
    write_to_stderr(f"{strip_control_characters(message)}\n")


def write_to_stderr(text: str) -> None:
    """A closed pipe or terminal is ignored, so that it changes no command's exit status."""
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        discard_output(sys.stderr)


def discard_output(stream: TextIO) -> None:
    """Redirect `stream` to the null device. Otherwise Python's last flush fails, with exit 120."""
    descriptor = os.open(os.devnull, os.O_WRONLY)
    os.dup2(descriptor, stream.fileno())
    os.close(descriptor)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def split_highlights(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[tuple[str, str]]:
    """Split `text` at sorted `spans`, into pairs of plain text and the highlight that follows."""
    offset = 0
    for start, end in spans:
        yield text[offset:start], text[start:end]
        offset = end
    yield text[offset:], ""


def format_iso_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
