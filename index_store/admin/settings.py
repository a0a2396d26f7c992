"""The options of `crawl` and `reindex` that the index keeps."""

from collections.abc import Mapping
from typing import Any

from index_store.admin.control_options import apply_control_options
from index_store.admin.semantic_options import apply_semantic_options
from index_store.catalog.writer import CatalogWriter
from index_store.utils import input_files

SETTINGS_OPTIONS = {
    "stemmer": ("NAME", "english (default), porter, none, or a language", False),
    "stop_words": ("FILE", "a list of stop words", False),
    "weight": ("NAME=N", "a ranking weight, such as title=5", True),
    "synonyms": ("FILE", "synonyms in Solr's format: `a, b` or `a => b`", False),
    "boost": ("GLOB=FACTOR", "multiply the scores of matching URLs", True),
    "pin": ("QUERY=URL", "put that page first for that query", True),
    "semantic": ("", "keep vectors, and search by meaning too", False),
    "no_semantic": ("", "delete the vectors", False),
    "model": ("NAME|DIR", "a Model2Vec model, by its Hugging Face name or in a directory", False),
}
"""Each option's metavar, which a switch lacks; its help; and whether it repeats."""


def update_settings(catalog: CatalogWriter, options: Mapping[str, Any]) -> None:
    """Apply `options`, by their names on the command line. A missing one keeps its stored value."""
    path = options.get("stop_words")
    settings = catalog.get_settings().apply_overrides(
        options.get("stemmer"),
        input_files.read_stop_words(path) if path else None,
        input_files.parse_weights(options.get("weight") or []),
    )
    settings = apply_control_options(settings, options)
    settings = apply_semantic_options(catalog, settings, options)
    catalog.set_meta("settings", settings)
