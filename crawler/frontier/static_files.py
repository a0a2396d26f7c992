"""Maps the URLs of a built site's directory to its files."""

import os
import stat
from pathlib import Path
from urllib.parse import unquote

INDEX_FILES = ("index.html", "index.htm")


class StaticFiles:
    def __init__(self, root: Path, base_url: str) -> None:
        self._root, self._base_url = str(root), base_url
        self._is_real_directory: dict[str, bool] = {}

    def find_file_for_url(self, url: str) -> str | None:
        path = self._get_relative_path(url)
        return None if path is None else self._find_file(path)

    def _get_relative_path(self, url: str) -> str | None:
        """None if `url` is outside the base URL, or names a hidden file."""
        if not url.startswith(self._base_url):
            return None
        path = unquote(url.partition("?")[0].removeprefix(self._base_url), errors="surrogateescape")
        is_hidden = any(part.startswith(".") for part in path.split("/"))
        return None if is_hidden or "\0" in path else path

    def _find_file(self, path: str) -> str | None:
        """The file that a URL path names, relative to the root."""
        indexes = [f"{path.rstrip('/')}/{name}".lstrip("/") for name in INDEX_FILES]
        candidates = indexes if not path or path[-1] == "/" else [path, *indexes, f"{path}.html"]
        return next(filter(self._is_readable, candidates), None)

    def _is_readable(self, file: str) -> bool:
        full_path = f"{self._root}/{file}"
        directory = full_path.rpartition("/")[0]
        if directory not in self._is_real_directory:
            self._is_real_directory[directory] = os.path.realpath(directory) == directory
        try:
            mode = os.lstat(full_path).st_mode
        except OSError:
            return False
        if self._is_real_directory[directory] and not stat.S_ISLNK(mode):
            return stat.S_ISREG(mode)
        real_path = Path(os.path.realpath(full_path))
        return (
            real_path.is_relative_to(self._root)
            and not any(part.startswith(".") for part in real_path.relative_to(self._root).parts)
            and real_path.is_file()
        )
