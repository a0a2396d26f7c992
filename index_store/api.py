"""The Python API. The CLI and the web server are thin layers over it."""

import os
from collections.abc import Sequence
from pathlib import Path

from index_store.errors import UsageError
from index_store.index import Index, get_default_limit
from index_store.search.combination import Search
from index_store.search.results import Hit, Results
from index_store.store.paths import DEFAULT_INDEX, is_location
lazy from index_store.opensearch.remote_index import RemoteIndex

__all__ = ["Hit", "Index", "Results", "Search", "get_default_limit", "open_index"]

type IndexLocation = str | os.PathLike[str]


def open_index(folder: IndexLocation | Sequence[IndexLocation] = DEFAULT_INDEX) -> Index:
    """Open an index directory, several as one, or opensearch+https://HOST:PORT/NAME."""
    locations = [folder] if isinstance(folder, str | os.PathLike) else folder
    if any(map(is_location, locations)):
        if len(locations) > 1:
            raise UsageError(
                "An OpenSearch index can't be searched together with another index. "
                "Add the other to it with: sitesift sync"
            )
        return RemoteIndex(str(locations[0]))
    paths = [Path(location).expanduser() for location in locations]
    if not paths:
        raise UsageError("The list of indexes is empty. Give at least one directory.")
    return Index(*{path.resolve(): path for path in paths}.values())
