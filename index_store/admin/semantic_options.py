"""Choosing and installing the embedding model: `--semantic`, `--no-semantic` and `--model`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from index_store.analysis.stemming import get_primary_language
from index_store.catalog.writer import CatalogWriter
from index_store.errors import DamagedIndexError, UsageError
from index_store.store.index_config import IndexSettings
lazy from index_store.segments.embedding_model import EmbeddingModel, get_model_name, install_model

ENGLISH_MODEL = "minishlab/potion-retrieval-32M"
MULTILINGUAL_MODEL = "minishlab/potion-multilingual-128M"
_IS_DEFAULT_MODEL = "is_default_model"
"""The catalog's key for whether the model follows the site's language."""
_SAMPLE_SIZE = 200
_MIN_FOREIGN_SHARE = 0.5


def apply_semantic_options(
    catalog: CatalogWriter, settings: IndexSettings, options: Mapping[str, Any]
) -> IndexSettings:
    name = str(options.get("model") or "")
    if options.get("no_semantic"):
        if name or options.get("semantic"):
            raise UsageError("--no-semantic contradicts --semantic and --model. Give only one.")
        return replace(settings, model="")
    if name:
        catalog.set_meta(_IS_DEFAULT_MODEL, False)
        if Path(name).is_dir():  # its files may have changed
            path = str(Path(name).resolve())
            return replace(settings, model=install_model(catalog.directory, path))
    elif not settings.model:
        if not options.get("semantic"):
            return settings
        catalog.set_meta(_IS_DEFAULT_MODEL, True)
        name = _select_default_model(catalog, settings)
    return _use_model(catalog, settings, name or get_model_name(settings.model))


def update_default_model(catalog: CatalogWriter) -> bool:
    """Adapt a default model to the language of the crawled pages. Return whether it changed."""
    settings = catalog.get_settings()
    if not settings.model or not catalog.get_meta(_IS_DEFAULT_MODEL, bool):
        return False
    name = _select_default_model(catalog, settings)
    if name == get_model_name(settings.model):
        return False
    catalog.set_meta("settings", _use_model(catalog, settings, name))
    catalog.commit()
    return True


def _use_model(catalog: CatalogWriter, settings: IndexSettings, name: str) -> IndexSettings:
    """Install the model `name`, unless the index has an intact copy."""
    if name == get_model_name(settings.model):
        try:
            EmbeddingModel(catalog.directory, settings.model).require_intact()
            return settings
        except DamagedIndexError:
            pass
    return replace(settings, model=install_model(catalog.directory, name))


def _select_default_model(catalog: CatalogWriter, settings: IndexSettings) -> str:
    if settings.stemmer not in ("english", "porter", "none"):
        return MULTILINGUAL_MODEL
    documents = [document for _, document, _ in catalog.iter_searchable_pages()]
    sample = documents[:: len(documents) // _SAMPLE_SIZE + 1]
    foreign_count = sum(_is_foreign(catalog, document) for document in sample)
    return MULTILINGUAL_MODEL if foreign_count > len(sample) * _MIN_FOREIGN_SHARE else ENGLISH_MODEL


def _is_foreign(catalog: CatalogWriter, document_id: int) -> bool:
    """Return whether a page declares a language other than English, or is mostly not ASCII."""
    metadata, stored = catalog.get_metadata(document_id), catalog.get_text(document_id)
    if metadata and get_primary_language(metadata.language) not in ("", "en"):
        return True
    text = stored.text[:2000] if stored else b""
    return 2 * len(text.decode("ascii", "ignore")) < len(text)
