"""Keeps a page searchable when the original that it duplicates leaves the index."""

from collections import defaultdict

from index_store.catalog.outcomes import INDEXED, Outcome, Reason, ReasonCode
from index_store.catalog.records import PageState, UrlRecord
from index_store.catalog.writer import CatalogWriter


def is_content_duplicate(record: UrlRecord) -> bool:
    """Whether `record` has a page of its own, unlike a redirect or a URL that an item renamed."""
    return record.reason_code in (ReasonCode.SAME_TEXT, ReasonCode.CANONICAL)


def promote_orphaned_duplicates(catalog: CatalogWriter) -> list[int]:
    """Make the first duplicate of each unsearchable original searchable, and return their ids.

    The other duplicates then point to it. The caller must commit, and reload cached records.
    """
    candidates = catalog.list_duplicates_of_unsearchable_pages()
    candidate_ids = {record.id for record in candidates}
    orphans_by_target: defaultdict[int | None, list[UrlRecord]] = defaultdict(list)
    for record in candidates:
        # A duplicate of a candidate needs no change: its chain ends where the candidate's does.
        if record.target not in candidate_ids and not _has_searchable_original(catalog, record):
            orphans_by_target[record.target].append(record)
    promoted_ids = []
    for first, *others in orphans_by_target.values():
        catalog.set_page(first.id, PageState(catalog.get_page_state(first.id).document, True))
        _set_outcome_keeping_error(catalog, first, INDEXED, None)
        for record in others:
            set_original(catalog, record, first)
        promoted_ids.append(first.id)
    return promoted_ids


def set_original(catalog: CatalogWriter, duplicate: UrlRecord, original: UrlRecord) -> None:
    if _has_same_text(catalog, duplicate, original):
        code, relation = ReasonCode.SAME_TEXT, "it has the same text as"
    else:
        code, relation = ReasonCode.CANONICAL, "it has nearly the same text as"
    reason = Reason(Outcome.DUPLICATE, code, f"{relation} {original.url}")
    _set_outcome_keeping_error(catalog, duplicate, reason, original.id)


def _has_searchable_original(catalog: CatalogWriter, duplicate: UrlRecord) -> bool:
    """Whether the target of `duplicate` is an alias of a searchable page with its content."""
    original = catalog.resolve_alias(duplicate)
    if not catalog.get_page_state(original.id).searchable:
        return False
    target = catalog.get_record_by_id(duplicate.target or 0)
    if duplicate.reason_code == ReasonCode.CANONICAL and target and is_content_duplicate(target):
        return True
    return _has_same_text(catalog, duplicate, original)


def _has_same_text(catalog: CatalogWriter, *records: UrlRecord) -> bool:
    document_ids = [catalog.get_page_state(record.id).document for record in records]
    first, second = (
        document_id and catalog.get_parse_data(document_id).signatures.text_hash
        for document_id in document_ids
    )
    return bool(first) and first == second


def _set_outcome_keeping_error(
    catalog: CatalogWriter, record: UrlRecord, reason: Reason, target_id: int | None
) -> None:
    error = record.error_code, record.error
    catalog.set_outcome(record, reason, target_id)
    record.error_code, record.error = error
