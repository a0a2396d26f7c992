"""The part of indexing that reads neither the catalog nor segments, so any process can do it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from index_store.analysis.stemming import get_analyzer, select_stemmer
from index_store.catalog.records import StoredPage
from index_store.segments.analysis_cache import AnalysisCache
from index_store.segments.arrays import Array
from index_store.segments.embedder import Embedder
from index_store.segments.embedding_model import EmbeddingModel
from index_store.segments.fields import get_field_texts
from index_store.segments.inverter import InvertedBatch, invert_pages
from index_store.segments.listings import hash_leads
from index_store.segments.templates import apply_template
from index_store.store.manifest import SiteTemplate

MAX_CACHED_TOKENS = 2_000_000

type TemplatedPage = tuple[StoredPage, SiteTemplate | None]
"""A page, and the template of its site."""


class AnalyzerOptions(NamedTuple):
    directory: Path
    stemmer: str
    stop_words: tuple[str, ...]
    model: str


class AnalyzedBatch(NamedTuple):
    """Pages that share a stemmer."""

    stemmer: str
    urls: list[str]
    inverted: InvertedBatch
    stored_fields: list[bytes]
    page_columns: dict[str, Array]
    """By stored array name."""


class PageAnalyzer:
    def __init__(self, options: AnalyzerOptions) -> None:
        self.options = options
        self._caches: dict[str, AnalysisCache] = {}

    def clear_caches(self) -> None:
        self._caches.clear()

    def analyze_pages(self, pages: Sequence[TemplatedPage]) -> list[AnalyzedBatch]:
        """Return a batch for each stemmer that `pages` use."""
        pages_by_stemmer: defaultdict[str, list[StoredPage]] = defaultdict(list)
        for page, template in pages:
            pages_by_stemmer[select_stemmer(page.language, self.options.stemmer)].append(
                page._replace(text=apply_template(page.text, template))
            )
        return [self._analyze_batch(*item) for item in pages_by_stemmer.items()]

    def _analyze_batch(self, stemmer: str, pages: list[StoredPage]) -> AnalyzedBatch:
        inverted = self.invert_fields(
            stemmer, [text for page in pages for text in get_field_texts(page)]
        )
        stored_fields = [
            b"%b %b\0%b" % (page.url.encode(), page.text.title.replace(b"\n", b" "), top_terms)
            for page, top_terms in zip(pages, inverted.top_terms, strict=True)
        ]
        columns: dict[str, Array] = {
            "page_ids": np.array([page.id for page in pages], np.uint32),
            "documents": np.array([page.document for page in pages], np.int64),
            "priors": np.ones(len(pages), np.float32),
            "lead_hashes": hash_leads([page.text for page in pages]).ravel(),
        }
        if self.options.model:
            columns |= self._embedder.embed_pages([page.text for page in pages]).to_arrays()
        return AnalyzedBatch(stemmer, [p.url for p in pages], inverted, stored_fields, columns)

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(EmbeddingModel(self.options.directory, self.options.model))

    def invert_fields(self, stemmer: str, field_texts: list[bytes]) -> InvertedBatch:
        # Count tokens, not chunks: in CJK text a chunk is a whole paragraph.
        if sum(len(cache.token_forms) for cache in self._caches.values()) > MAX_CACHED_TOKENS:
            self.clear_caches()
        if stemmer not in self._caches:
            self._caches[stemmer] = AnalysisCache(get_analyzer(stemmer), self.options.stop_words)
        return invert_pages(field_texts, self._caches[stemmer])


_get_worker_analyzer = cache(PageAnalyzer)


def analyze_in_worker(
    options: AnalyzerOptions, pages: Sequence[TemplatedPage]
) -> list[AnalyzedBatch]:
    """Like `PageAnalyzer.analyze_pages`, with caches that last as long as the process."""
    return _get_worker_analyzer(options).analyze_pages(pages)
