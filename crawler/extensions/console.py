"""Messages on standard error, with a progress line if it is a terminal."""

import shutil
import sys

from index_store.utils.formatting import print_message, strip_control_characters, write_to_stderr
from index_store.utils.json_log import format_json_line


class Console:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._shows_progress = sys.stderr.isatty() and not as_json

    def log_message(self, message: str, level: str = "info") -> None:
        self.show_progress("")
        print_message(format_json_line(level, "sitesift", message) if self.as_json else message)

    def show_progress(self, line: str) -> None:
        """Replace the progress line."""
        if self._shows_progress:
            truncated_line = strip_control_characters(line)[
                : shutil.get_terminal_size().columns - 1
            ]
            write_to_stderr(f"\x1b[K{truncated_line}\r")
