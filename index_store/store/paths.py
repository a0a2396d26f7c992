"""The file names in an index directory, and checks of that directory."""

import re
import shlex
from pathlib import Path

from index_store.errors import NotFoundError, SitesiftError
from index_store.store.requirements import require_local_disk, require_sqlite

DEFAULT_INDEX = "site-index"
CATALOG = "catalog.sqlite"
MANIFEST = "manifest.json"
SEGMENTS = "whoosh"
MODELS = "model"
LOCK = "writer.lock"
FORMAT = 2


def require_index(directory: Path) -> None:
    if (directory / CATALOG).is_file():
        return
    if (directory / MANIFEST).is_file() and (directory / SEGMENTS).is_dir():
        raise NotFoundError(
            f"{directory / CATALOG} is missing. Restore it from a snapshot, "
            "or crawl into a new directory."
        )
    problem = "is not a sitesift index" if directory.exists() else "holds no index yet"
    raise NotFoundError(
        f"{directory} {problem}. Make one with `sitesift crawl URL`, or name another with --index."
    )


def require_known_format(format_version: int, path: Path) -> None:
    if format_version > FORMAT:
        raise SitesiftError(
            f"{path} is in format {format_version}, from a newer sitesift; "
            f"this one reads format {FORMAT}. Upgrade sitesift."
        )


def prepare_directory(directory: Path) -> None:
    """Create `directory` if needed. Raise unless it is an index or is empty."""
    require_sqlite()
    require_local_disk(directory)
    if not (directory / CATALOG).is_file() and directory.exists():
        if (directory / MANIFEST).is_file() and (directory / SEGMENTS).is_dir():
            require_index(directory)
        allowed_prefixes = (LOCK, CATALOG, "lost+found", ".")
        if not directory.is_dir() or any(
            not p.name.startswith(allowed_prefixes) for p in directory.iterdir()
        ):
            raise SitesiftError(
                f"{directory} is not a sitesift index, and is not an empty directory. "
                "Name a new directory with --index."
            )
    directory.mkdir(parents=True, exist_ok=True)


def format_index_option(directory: Path) -> str:
    """Return the `--index` argument to append to a suggested command; empty for the default."""
    return "" if directory == Path(DEFAULT_INDEX) else f" --index {shlex.quote(str(directory))}"


def is_location(value: object) -> bool:
    """Whether `value` is meant as an OpenSearch location rather than a directory."""
    return isinstance(value, str) and bool(re.match(r"(?i)opensearch(\+\w+)?:/|https?://", value))
