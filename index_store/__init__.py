"""Searching a sitesift index: `open_index(directory).search(query)`."""

import sys

from index_store.errors import DamagedIndexError, NotFoundError, SitesiftError, UsageError
lazy from index_store.api import Index, open_index
lazy from index_store.search.combination import Search
lazy from index_store.search.results import Hit, Results

if sys.platform == "win32":
    # Every entry point imports this module before any that needs fcntl or resource.
    sys.exit("sitesift: On Windows, sitesift needs WSL. Run `wsl --install`, and use it there.")

__all__ = [
    "DamagedIndexError",
    "Hit",
    "Index",
    "NotFoundError",
    "Results",
    "Search",
    "SitesiftError",
    "UsageError",
    "open_index",
]
