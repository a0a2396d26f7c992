"""The hits of an OpenSearch index. Snippets come from an in-memory segment of their text."""

import threading
from collections import defaultdict
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np

from index_store.analysis.stemming import get_analyzer
from index_store.catalog.records import DocumentMetadata, StoredPage
from index_store.models import LinkSummary
from index_store.opensearch.collector import ScoredPage
from index_store.opensearch.execution import RemoteExecution
from index_store.opensearch.pages import RemotePage
from index_store.search.bm25 import Bm25
from index_store.search.highlighter import Highlighter, Passage
from index_store.search.matching import Matcher
from index_store.search.page_text import PageText
from index_store.search.reader_manager import SUMMARY_LINK_COUNT, IndexReader
from index_store.search.results import Contribution, Hit
from index_store.search.retrievers import AnalyzedQuery
from index_store.segments.analysis_cache import AnalysisCache
from index_store.segments.bytes_array import BytesArray
from index_store.segments.fields import FIELD_COUNT, get_field_texts
from index_store.segments.inverter import invert_pages
from index_store.segments.merge import MergeInput, merge_batches
from index_store.segments.segment import SegmentReader
from index_store.store.index_config import Weights
from index_store.store.manifest import Manifest, SegmentInfo, SiteTemplate
from index_store.utils.formatting import format_iso_time

_BATCH_SIZE = 20
_MAX_CACHED_TOKENS = 200_000

_idle_caches: defaultdict[str, list[AnalysisCache]] = defaultdict(list)
_cache_lock = threading.Lock()


class _MemorySegment(SegmentReader):
    def __init__(self, stemmer: str, pages: list[RemotePage]) -> None:
        self.info = SegmentInfo("", stemmer)
        stored_pages = [StoredPage(0, 0, page.url, "", "", page.indexed_text) for page in pages]
        with _cache_lock:
            caches = _idle_caches[stemmer]
            cache = caches.pop() if caches else AnalysisCache(get_analyzer(stemmer), ())
        # After an exception, such as a cancellation, the cache is inconsistent and is dropped.
        batch = invert_pages([*get_field_texts(page) for page in stored_pages], cache)
        if len(cache.token_forms) < _MAX_CACHED_TOKENS:
            caches.append(cache)
        inputs = [MergeInput(batch, np.arange(len(batch.field_lengths)))]
        columns = merge_batches(inputs, len(pages), [1.0] * FIELD_COUNT, Weights())
        self._load_arrays(
            {name: np.concatenate(c) if isinstance(c, list) else c for name, c in columns.items()}
            | dict.fromkeys(("page_ids", "documents", "priors"), np.ones(len(pages), np.uint32))
            | BytesArray.from_strings([b""] * len(pages)).to_arrays("labels", searchable=False)
        )


class _PassageBatch:
    """Finds the passages of pages that share a stemmer, on first access."""

    def __init__(self, execution: RemoteExecution, pages: list[RemotePage]) -> None:
        self._execution, self._pages = execution, pages

    @cached_property
    def passages(self) -> dict[RemotePage, Passage]:
        execution, pages = self._execution, self._pages
        segment = _MemorySegment(pages[0].stemmer, pages)
        reader = IndexReader(Path(), Manifest(settings=execution.reader.settings), [segment])
        reader.page_count = max(
            [execution.reader.page_count, *(t.doc_freq for ts in execution.text_terms for t in ts)]
        )
        text_terms = [
            [
                term._replace(term_ords=[term_ord], doc_freq=term.doc_freq * (term_ord >= 0))
                for term in terms
                for term_ord in [segment.find_term_ord(term.surface_form)]
            ]
            for terms in execution.text_terms
        ]
        texts, docnums = execution.scoring_texts, np.arange(len(pages))
        terms = [*terms for terms in text_terms]
        highlighter = Highlighter(segment, 0, texts, terms, execution.variants)
        ranking = Bm25(AnalyzedQuery(reader, texts, text_terms, [], [Matcher(reader, segment, ())]))
        regions = zip(
            pages, ranking.find_passages(0, docnums), highlighter.find_regions(docnums), strict=True
        )
        return {
            page: highlighter.get_passage(
                PageText(page.indexed_text), execution.find_literal_offset(page), region or fallback
            )
            for page, region, fallback in regions
        }


class RemoteHit(Hit):
    def __init__(
        self, execution: RemoteExecution, batch: _PassageBatch, scored: ScoredPage
    ) -> None:
        self._remote_execution, self._passage_batch = execution, batch
        self._remote_page, self.score, self._is_pinned = scored
        page = scored.page
        self._fields = page.fields
        self.id, self.url, self.title = page.id, page.url, page.fields.text[0].replace("\n", " ")
        self.alternates = list(page.fields.alternates)
        self.parents, self.children = list(page.fields.parents), list(page.fields.children)

    @property
    def index(self) -> None:
        return None

    @property
    def pinned(self) -> bool:
        return self._is_pinned

    @cached_property
    def _page(self) -> tuple[int, PageText]:
        return self.id, PageText(self._remote_page.indexed_text)

    @cached_property
    def _passage(self) -> Passage:
        return self._passage_batch.passages[self._remote_page]

    @cached_property
    def _metadata(self) -> DocumentMetadata:
        return self._fields.metadata

    @property
    def _template(self) -> SiteTemplate | None:
        return self._fields.template

    @property
    def last_modified(self) -> str:
        return format_iso_time(self._remote_page.source["date"])

    @property
    def type(self) -> str:
        return str(self._remote_page.source["type"])

    @cached_property
    def keywords(self) -> list[tuple[str, int]]:
        get_term = get_analyzer(self._remote_page.stemmer).get_term
        return [(get_term(form).decode(), count) for form, count in self._fields.top_words]

    @cached_property
    def link_summary(self) -> LinkSummary:
        return LinkSummary(
            self._fields.parent_count,
            tuple(self.parents[:SUMMARY_LINK_COUNT]),
            len(self.children),
            tuple(self.children[:SUMMARY_LINK_COUNT]),
        )

    def explain(self) -> list[Contribution]:
        lines = self._remote_execution.explain(self._remote_page, self.score, self.pinned)
        return [Contribution(*line) for line in lines]


def make_remote_hits(execution: RemoteExecution, scored_pages: list[ScoredPage]) -> list[Hit]:
    hits: list[Hit] = []
    for group in batched(scored_pages, _BATCH_SIZE, strict=False):
        batches = {
            stemmer: _PassageBatch(execution, [p for p, *_ in group if p.stemmer == stemmer])
            for stemmer in {scored.page.stemmer for scored in group}
        }
        hits += [RemoteHit(execution, batches[scored.page.stemmer], scored) for scored in group]
    return hits
