"""Reads the pages of one commit, and converts them in worker processes."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from index_store.catalog.records import DocumentMetadata
from index_store.markdown.page import PageSource
from index_store.utils.worker_pool import map_in_workers
lazy from index_store.search.reader_manager import IndexReader

_BATCH_SIZE = 2**19
"""In characters, so that memory does not depend on the size of the pages."""
_MIN_PAGE_SIZE = 2**13
_MAX_WORKERS = 4
_MIN_PARALLEL_PAGES = 100


class SourcePage(NamedTuple):
    id: int
    metadata: DocumentMetadata
    source: PageSource


def convert_pages[T](
    reader: IndexReader, page_count: int, convert: Callable[[SourcePage], T]
) -> Generator[T]:
    """Yield `convert(page)` for each searchable page, in crawl order."""
    batches, convert_batch = _read_batches(reader), partial(_convert_batch, convert)
    worker_count = min(os.process_cpu_count() or 1, _MAX_WORKERS)
    if worker_count == 1 or page_count < _MIN_PARALLEL_PAGES:
        for batch in batches:
            yield from convert_batch(batch)
        return
    with closing(map_in_workers(convert_batch, batches, worker_count)) as batch_results:
        for results in batch_results:
            yield from results


def _read_batches(reader: IndexReader) -> Iterator[list[SourcePage]]:
    catalog, size = reader.catalog, 0
    batch: list[SourcePage] = []
    for page_id, document_id, url in catalog.iter_searchable_pages():
        metadata, text = catalog.get_metadata(document_id), catalog.get_text(document_id)
        if not metadata or not text:
            continue
        main_content = catalog.get_main_content(document_id)
        batch.append(
            SourcePage(
                page_id, metadata, PageSource(url, main_content, text, reader.get_template(url))
            )
        )
        size += max(len(main_content or text.text), _MIN_PAGE_SIZE)
        if size >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    yield batch


def _convert_batch[T](convert: Callable[[SourcePage], T], batch: list[SourcePage]) -> list[T]:
    return [convert(page) for page in batch]
