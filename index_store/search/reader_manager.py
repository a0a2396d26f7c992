"""A point-in-time reader of the index, and a manager that reopens it after each commit."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from index_store import urls
from index_store.analysis.frequencies import KEYWORD_COUNT, count_page_words, is_keyword
from index_store.catalog.reader import CatalogReader
from index_store.document import StoredText
from index_store.errors import DamagedIndexError, SitesiftError
from index_store.models import LinkSummary, PageSummary
from index_store.search.page_text import PageText, PageTextCache
from index_store.search.relations import PageRelations
from index_store.search.segment_dictionary import SegmentDictionary, load_phrase_postings
from index_store.search.vector_norms import compute_vector_norms
from index_store.search.vocabulary import Dictionary, Postings
from index_store.segments.arrays import Array
from index_store.segments.commits import open_segments
from index_store.segments.multi_terms import count_terms, get_stop_term_ords
from index_store.segments.segment import LARGE_INDEX_PAGES, SegmentReader
from index_store.segments.templates import apply_template
from index_store.store.manifest import Manifest, SiteTemplate
from index_store.store.paths import MANIFEST, require_index
lazy from index_store.search.neighbors import VectorIndex
lazy from index_store.segments.embedding_model import EmbeddingModel

_MAX_LINK_SUMMARIES = 20_000
SUMMARY_LINK_COUNT = 5


class IndexReader:
    """An immutable view of one commit, which a search and its hits share."""

    hidden_page_ids: frozenset[int] = frozenset()
    """The pages whose URL an earlier member has too."""

    def __init__(
        self,
        directory: Path,
        manifest: Manifest,
        segments: list[SegmentReader],
        name: str | None = None,
    ) -> None:
        self.directory = directory
        self.name = name
        """Tells this index from the others that are searched with it."""
        self.manifest = manifest
        self.segments = segments
        self.dictionaries: list[Dictionary] = [SegmentDictionary(s) for s in segments]
        self.variant_cache: dict[str, list[Any]] = {}
        self.settings = manifest.settings
        self.weights = manifest.settings.weights
        self.stop_words = frozenset(manifest.settings.stop_words)
        self.page_count = sum(segment.num_docs for segment in segments)
        self._link_summaries: dict[int, LinkSummary] = {}
        self._connections = threading.local()
        self.text_cache = PageTextCache()
        if manifest.settings.model:
            # Map it before a later commit can delete it. A keyword search works without it.
            with suppress(DamagedIndexError):
                _ = self.model

    @property
    def members(self) -> list[IndexReader]:
        """The reader of each index. Only these have a catalog and templates."""
        return [self]

    def locate(self, combined_id: int) -> tuple[IndexReader, int]:
        """Return the member that has a page or document, and the id that it has there."""
        member_id, index_ord = divmod(combined_id, len(members := self.members))
        return members[index_ord], member_id

    def combine_id(self, member: IndexReader, member_id: int) -> int:
        return member_id * len(members := self.members) + members.index(member)

    def summarize_pages(
        self, member: IndexReader, rows: Iterable[tuple[int, str, str, int]]
    ) -> Iterator[PageSummary]:
        """Convert rows of the catalog of `member`, without the hidden pages."""
        for member_id, url, title, depth in rows:
            if (page_id := self.combine_id(member, member_id)) not in self.hidden_page_ids:
                yield PageSummary(page_id, url, title, depth)

    @cached_property
    def model(self) -> EmbeddingModel:
        return EmbeddingModel(self.directory, self.manifest.settings.model)

    @cached_property
    def vector_index(self) -> VectorIndex:
        return VectorIndex(self.segments)

    def is_model_word(self, form: str) -> bool:
        words = self.model.encode_words(form) if self.settings.model else []
        return [len(token_ids) for _, token_ids in words] == [1]

    def load_postings(self, forms: tuple[str, ...]) -> list[Postings | None] | None:
        postings = [load_phrase_postings(s, forms, self.weights) for s in self.segments]
        for segment, segment_postings in zip(self.segments, postings, strict=True):
            if segment_postings and segment.live_docs.take(segment_postings[0]).any():
                return postings
        return None

    def get_text(self, document_id: int, url: str) -> StoredText | None:
        page = self.get_page_text(document_id, url)
        return page.stored if page else None

    def get_page_text(self, document_id: int, url: str) -> PageText | None:
        """Return a document's text as it is indexed. It is cached, as documents are immutable."""
        template = self.get_template(url)
        page = self.text_cache.get(key := (document_id, url, template))
        if page is None and (stored := self.catalog.get_text(document_id)):
            page = PageText(apply_template(stored, template))
            self.text_cache.add(key, page)
        return page

    def find_page(self, page_id: int) -> list[tuple[int, int]]:
        """Return the segment ordinal and docnum of the page, if it is searchable."""
        return [
            (segment_ord, docnum)
            for segment_ord, segment in enumerate(self.segments)
            for docnum in np.flatnonzero((segment.page_ids == page_id) & segment.live_docs).tolist()
        ]

    def get_top_words(self, segment: SegmentReader, docnum: int) -> list[tuple[str, int]]:
        """Return a surface form and the count of each of the page's most frequent stems."""
        if (words := segment.get_top_words(docnum)) is None:
            member, document_id = self.locate(int(segment.document_ids[docnum]))
            text = member.get_text(document_id, segment.get_url_and_title(docnum)[0])
            counts = count_page_words(text, segment.analyzer, self.stop_words) if text else []
            words = [(form, count) for form, count in counts if is_keyword(form)][:KEYWORD_COUNT]
        return words

    def summarize_links(self, page_id: int) -> LinkSummary:
        """It is cached, as a page that every menu links to is a frequent hit and a slow count."""
        if (summary := self._link_summaries.get(page_id)) is None:
            if len(self._link_summaries) >= _MAX_LINK_SUMMARIES:
                self._link_summaries.clear()
            parent_count, parents = self.catalog.summarize_inlinks(page_id, SUMMARY_LINK_COUNT)
            children = self.catalog.get_outlinks(page_id)
            summary = self._link_summaries[page_id] = LinkSummary(
                parent_count,
                tuple(parents),
                len(children),
                tuple(url for _, url in children[:SUMMARY_LINK_COUNT]),
            )
        return summary

    def get_template(self, url: str) -> SiteTemplate | None:
        return self.manifest.templates.get(urls.get_origin(url))

    @property
    def catalog(self) -> CatalogReader:
        """This thread's connection."""
        catalog: CatalogReader | None = getattr(self._connections, "catalog", None)
        if catalog is None:
            catalog = self._connections.catalog = CatalogReader(self.directory)
        return catalog

    def close(self) -> None:
        """Release the connections. A hit that is accessed later opens a new one."""
        self._connections = threading.local()

    @cached_property
    def word_count(self) -> int:
        """The number of terms. It is estimated for a large, unoptimized index, to avoid a scan."""
        manifest = self.manifest
        if manifest.optimized_revision == manifest.revision:
            return manifest.term_count
        if self.page_count <= LARGE_INDEX_PAGES:
            return count_terms(self.segments, self.stop_words)
        return manifest.term_count or max(len(segment.forms) for segment in self.segments)

    @cached_property
    def stop_term_ords(self) -> list[set[int]]:
        """For each segment, the term ordinals of the stop words."""
        return [get_stop_term_ords(segment, self.stop_words) for segment in self.segments]

    @cached_property
    def relations(self) -> PageRelations:
        return PageRelations(self.segments)

    @cached_property
    def vector_norms(self) -> list[tuple[Array, Array]]:
        return compute_vector_norms(self.segments, self.stop_term_ords)


type _FileVersion = tuple[int, int, int] | None


def _read_file_version(path: str) -> _FileVersion:
    try:
        stat = os.stat(path)  # noqa: PTH116 (this runs for each search)
    except OSError:
        return None
    return stat.st_ino, stat.st_ctime_ns, stat.st_size


class ReaderManager:
    """Provides a reader of the latest commit, at the cost of one `stat` per file and call."""

    def __init__(self, directory: Path, name: str | None = None) -> None:
        self._directory, self._name = directory.absolute(), name
        self._manifest_path = str(self._directory / MANIFEST)
        self._lock = threading.Lock()
        self._modified_paths: set[str] = set()
        self._error_message, self._retry_at = "", 0.0
        version = _read_file_version(self._manifest_path)
        require_index(directory)
        self._load_reader(version)

    def _load_reader(self, manifest_version: _FileVersion) -> None:
        reader = self._open_reader()
        files: list[SegmentReader | EmbeddingModel] = [*reader.segments]
        if "model" in vars(reader):
            files.append(reader.model)
        versions = {str(file.path): _read_file_version(str(file.path)) for file in files}
        for file in files:
            if str(file.path) in self._modified_paths:
                file.require_intact()
        self._reader, self._file_versions = reader, versions
        self._manifest_version, self._modified_paths = manifest_version, set()

    def _find_modified_paths(self) -> set[str]:
        """Return the mapped files that were overwritten. A deleted file's mapping stays valid."""
        versions = self._file_versions.items()
        return {path for path, old in versions if _read_file_version(path) not in (old, None)}

    def _open_reader(self) -> IndexReader:
        # Resolve symlinks, so that a reader stays on one snapshot when the link is changed.
        directory = self._directory.resolve()
        try:
            return IndexReader(directory, *open_segments(directory), self._name)
        except DamagedIndexError:
            # A missing manifest is valid if no page has been committed yet.
            if (directory / MANIFEST).exists() or CatalogReader(directory).get_revision():
                raise
            return IndexReader(directory, Manifest(), [], self._name)
        except OSError as error:
            raise SitesiftError(
                f"Can't read {error.filename}: {error.strerror}. Check its permissions."
            ) from None

    def get(self) -> IndexReader:
        version = _read_file_version(self._manifest_path)
        # No manifest means the directory is being replaced: keep the current reader.
        is_current = version in (self._manifest_version, None)
        if not is_current or self._modified_paths or self._find_modified_paths():
            with self._lock:
                self._modified_paths |= self._find_modified_paths()
                if self._modified_paths or version not in (self._manifest_version, None):
                    self._reload_reader(version)
        return self._reader

    def _reload_reader(self, manifest_version: _FileVersion) -> None:
        if (started := time.monotonic()) < self._retry_at:
            raise DamagedIndexError(self._error_message)
        try:
            previous = self._reader
            self._load_reader(manifest_version)
            # A shared segment shows that it is the same catalog, as during a crawl.
            if {s.path for s in previous.segments} & {s.path for s in self._reader.segments}:
                self._reader.text_cache = previous.text_cache
        except DamagedIndexError as error:
            if self._modified_paths:  # checksums are slow, so limit them to half of the time
                self._error_message, self._retry_at = str(error), 2 * time.monotonic() - started
            raise

    def close(self) -> None:
        self._reader.close()
