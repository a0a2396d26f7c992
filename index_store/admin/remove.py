"""Removing pages and seeds from an index."""

import glob
from contextlib import closing
from pathlib import Path

from index_store import urls
from index_store.admin.common import StrPath, open_catalog_writer
from index_store.catalog.duplicates import (
    is_content_duplicate,
    promote_orphaned_duplicates,
    set_original,
)
from index_store.catalog.outcomes import REMOVED, Outcome, Reason, ReasonCode
from index_store.catalog.reader import MAX_ALIAS_HOPS, CatalogReader
from index_store.catalog.records import PageState, UrlRecord
from index_store.catalog.writer import CatalogWriter
from index_store.errors import NotFoundError
from index_store.segments.index_writer import IndexWriter


def remove_pages(directory: StrPath, pattern: str) -> list[str]:
    """Remove the pages that match `pattern`, a URL or a glob, and exclude them from crawls."""
    directory = Path(directory)
    with open_catalog_writer(directory, "sitesift remove") as catalog:
        stored_pattern = _list_pattern_forms(pattern, catalog)[-1]
        matches = urls.compile_globs([stored_pattern])
        if exact_match := catalog.get_record(stored_pattern):
            records = [exact_match]
        else:
            records = [
                record for record in catalog.iter_records_with_content() if matches(record.url)
            ]
        removed = [
            record.url
            for record in records
            if catalog.get_page_state(record.id).searchable or is_content_duplicate(record)
        ]
        if not removed:
            raise NotFoundError(f"No page matches {pattern}. List them with: sitesift pages")
        catalog.add_removal(stored_pattern)
        _delete_pages(catalog, records, REMOVED)
        _commit_and_index(catalog)
        return removed


def remove_seed(directory: StrPath, seed: str) -> list[str]:
    """Delete `seed` and its options, and remove the pages that were reached from it."""
    with open_catalog_writer(Path(directory), "sitesift remove") as catalog:
        seeds = {url: seed_id for seed_id, url, _ in catalog.list_seeds()}
        if (seed := urls.parse_user_url(seed)) not in seeds:
            raise NotFoundError(f"{seed} is not a seed. The seeds are: {' '.join(seeds) or 'none'}")
        records = [r for r in catalog.iter_records_with_content() if r.seed == seeds[seed]]
        removed = [record.url for record in records if catalog.get_page_state(record.id).searchable]
        message = "its seed was removed; a crawl that reaches it restores it"
        _delete_pages(catalog, records, Reason(Outcome.OUT_OF_SCOPE, ReasonCode.UNREACHED, message))
        catalog.delete_seed(seed)
        _commit_and_index(catalog)
        return removed


def _delete_pages(catalog: CatalogWriter, records: list[UrlRecord], reason: Reason) -> None:
    originals = {r.id: catalog.resolve_alias(r) for r in records if is_content_duplicate(r)}
    for record in records:
        catalog.set_page(record.id, PageState(None, False))
        catalog.drop_content(record)
        record.fetched_at = None  # so that it is due, whatever --max-age says
        catalog.set_outcome(record, reason)
    # A duplicate of a deleted duplicate passes to the original at the end of the chain.
    for duplicate in catalog.list_duplicates_of_unsearchable_pages():
        if original := originals.get(duplicate.target or 0):
            set_original(catalog, duplicate, original)
    promote_orphaned_duplicates(catalog)


def _commit_and_index(catalog: CatalogWriter) -> None:
    catalog.commit()
    with closing(IndexWriter(catalog.directory)) as indexer:
        indexer.finalize_index()
    catalog.purge()


def undo_removal(directory: StrPath, pattern: str) -> None:
    """Drop the exclusion that `remove_pages` stored for `pattern`."""
    with open_catalog_writer(Path(directory), "sitesift remove") as catalog:
        if not any(map(catalog.drop_removal, _list_pattern_forms(pattern, catalog))):
            patterns = ", ".join(catalog.list_removals()) or "none"
            raise NotFoundError(f"{pattern} was not removed. The removals are: {patterns}")
        catalog.commit()


def _list_pattern_forms(pattern: str, catalog: CatalogReader) -> list[str]:
    """Return `pattern` normalized, followed by each URL that it redirects to."""
    pattern = pattern.encode(errors="replace").decode()  # argv may contain surrogate escapes
    if "*" in pattern or pattern.startswith("/"):
        return [pattern]
    chain = [urls.parse_user_url(pattern)]
    record = catalog.get_record(chain[0])
    if record is None and "://" not in pattern:
        return [pattern]
    while record and record.target and len(chain) <= MAX_ALIAS_HOPS:
        if is_content_duplicate(record) or catalog.get_page_state(record.id).searchable:
            break
        if record := catalog.get_record_by_id(record.target):
            chain.append(record.url)
    return list(map(_escape_glob, chain))


def _escape_glob(url: str) -> str:
    return glob.escape(url).replace("[?]", "?")
