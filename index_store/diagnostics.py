"""What the crawls did: the outcome of a URL, broken links and the index's status."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress

import msgspec
import numpy as np

from index_store import models, urls
from index_store.catalog.outcomes import Outcome, get_advice
from index_store.catalog.records import CrawlRecord
from index_store.errors import UsageError
from index_store.search.page_lookup import find_record
from index_store.search.reader_manager import IndexReader
from index_store.store.lock import is_locked
from index_store.utils.formatting import format_iso_time
lazy from index_store.catalog.anchor_checker import AnchorChecker


def _resolve_path(reader: IndexReader, reference: str) -> str:
    """Resolve `reference` against the seeds if it is a path, preferring a URL that has a record."""
    if "://" in reference or not (path := reference.strip()):
        return reference
    seeds = [url for _, url, _ in reader.catalog.list_seeds()]
    resolved = [
        url
        for relative in (path, path.lstrip("/"), f"/{path.lstrip('/')}")
        for seed in seeds
        if (url := urls.normalize_url(relative, seed, routes=True))
    ]
    for candidate in (reference, *resolved):
        with suppress(UsageError):
            if find_record(reader, candidate):
                return candidate
    return resolved[0] if resolved and path.startswith(("/", "./", "../")) else reference


def diagnose_url(reader: IndexReader, url: str) -> models.UrlDiagnosis:
    url = _resolve_path(reader, url)
    record = find_record(reader, url)
    if record is None:
        reason = "no crawled page links to it"
        unknown = Outcome.UNKNOWN
        return models.UrlDiagnosis(
            urls.parse_user_url(url), unknown, reason, [], get_advice(unknown)
        )
    target = reader.catalog.get_record_by_id(record.target) if record.target else None
    stale_reason = f"it keeps its old text, as the last fetch failed: {record.error}"
    diagnosis = models.UrlDiagnosis(
        record.url,
        record.outcome,
        stale_reason if record.error else record.reason or record.outcome,
        [source for _, source in reader.catalog.get_inlinks(record.id)],
        get_advice(record.outcome, record.reason_code),
        target.url if target else None,
    )
    if record.outcome == Outcome.INDEXED:
        if not _count_live_pages(reader, [record.id]):
            diagnosis.outcome = Outcome.PENDING
            diagnosis.reason = "it is stored, but not yet searchable"
            diagnosis.advice = _get_catch_up_advice(reader)
        elif reader.catalog.get_page_revision(record.id) > reader.manifest.revision:
            diagnosis.reason = "its new text is stored, but searches still use its old text"
            diagnosis.advice = _get_catch_up_advice(reader)
        elif lastmod := reader.catalog.get_trusted_lastmod(record):
            diagnosis.reason = (
                "a refresh skipped it, as its sitemap lastmod was unchanged: "
                + format_iso_time(lastmod)
            )
            diagnosis.advice = "To request it anyway, crawl without --trust-lastmod."
    return diagnosis


def iter_broken_links(reader: IndexReader, anchors: bool) -> Iterator[models.BrokenLink]:
    catalog = reader.catalog
    last = catalog.get_last_crawl()
    for record in catalog.iter_records_with_outcome(Outcome.FAILED, Outcome.GONE):
        sources_by_url: dict[str, list[str]] = {}
        for url, source in catalog.get_inlinks_by_alias(record.id):
            sources_by_url.setdefault(url, []).append(source)
        for url, sources in sources_by_url.items():
            redirect = "" if url == record.url else f"it leads to {record.url}: "
            yield models.BrokenLink(url, redirect + record.reason, sources)
        is_new_failure = last and record.crawl == last.id and record.outcome == Outcome.FAILED
        if is_new_failure and not sources_by_url:
            yield models.BrokenLink(record.url, record.reason, [])
    if anchors:
        with closing(AnchorChecker(reader.directory)) as checker:
            sources_by_url = checker.find_missing_anchors()
        for url, sources in sources_by_url.items():
            yield models.BrokenLink(url, "the page has no such anchor", sources)


def _describe_crawl(crawl: CrawlRecord, running: bool) -> models.CrawlInfo:
    progress = dict(crawl.progress)
    seconds = progress.pop("seconds", crawl.updated_at - crawl.started_at)
    if not running:
        progress["rate"] = round(progress.get("fetched", 0) / (seconds or 1), 1)
    return models.CrawlInfo(
        "interrupted" if crawl.state == "running" and not running else crawl.state,
        format_iso_time(crawl.started_at),
        format_iso_time(crawl.updated_at),
        round(seconds, 1),
        progress,
    )


def _get_member_status(reader: IndexReader) -> models.IndexStatus:
    catalog = reader.catalog
    with catalog.snapshot():
        last, outcomes, seeds = (
            catalog.get_last_crawl(),
            catalog.get_outcome_counts(),
            catalog.list_seeds(),
        )
        held_back_sites = catalog.list_held_back_sites()
        changes = catalog.list_changed_pages(reader.manifest.revision)
    if unsearchable := _count_unsearchable(reader, outcomes.get(Outcome.INDEXED, 0), changes):
        counts = Counter(outcomes)
        counts.update({Outcome.INDEXED: -unsearchable, Outcome.PENDING: unsearchable})
        outcomes = {str(outcome): count for outcome, count in (+counts).items()}
    running = bool(last and last.state == "running" and is_locked(reader.directory))
    workers = last.progress.pop("workers", []) if last else []
    crawl = last and _describe_crawl(last, running)
    return models.IndexStatus(
        pages=reader.page_count,
        words=reader.word_count,
        pending=outcomes.get(Outcome.PENDING, 0),
        running=running,
        bytes=catalog.get_size() + sum(len(segment.content) for segment in reader.segments),
        seeds=[url for _, url, _ in seeds],
        outcomes=outcomes,
        crawl=crawl,
        workers=workers,
        stats=last.stats if last else {},
        unsearchable=unsearchable,
        advice=_get_catch_up_advice(reader) if unsearchable or changes else "",
        held_back_sites=msgspec.convert(
            held_back_sites, list[models.HeldBackSite], from_attributes=True
        ),
    )


def get_status(reader: IndexReader) -> models.IndexStatus:
    """For several indexes, the counts are totals, and the crawl is a running or the latest one."""
    statuses = list(map(_get_member_status, reader.members))
    latest = max(statuses, key=lambda s: (s.running, s.crawl.updated_at if s.crawl else ""))
    outcomes: Counter[str] = Counter()
    for status in statuses:
        outcomes.update(status.outcomes)
    return msgspec.structs.replace(
        latest,
        pages=reader.page_count,
        words=reader.word_count,
        pending=sum(status.pending for status in statuses),
        bytes=sum(status.bytes for status in statuses),
        seeds=[*status.seeds for status in statuses],
        outcomes=dict(outcomes),
        unsearchable=sum(status.unsearchable for status in statuses),
        advice=next(filter(None, (status.advice for status in statuses)), ""),
        held_back_sites=[*status.held_back_sites for status in statuses],
        indexes=[
            models.MemberStatus(member.name, status.pages, status.crawl)
            for member, status in zip(reader.members, statuses, strict=True)
            if member.name
        ],
    )


def _count_live_pages(reader: IndexReader, page_ids: list[int]) -> int:
    """Return how many of `page_ids` a search can find."""
    segments = reader.segments if page_ids else []
    return sum(int(np.isin(s.page_ids[s.live_docs], page_ids).sum()) for s in segments)


def _count_unsearchable(
    reader: IndexReader, indexed_count: int, changes: list[tuple[int, bool]]
) -> int:
    """Return how many records with the outcome `indexed` are in no segment."""
    stored_ids = [page_id for page_id, is_searchable in changes if is_searchable]
    deleted_ids = [page_id for page_id, is_searchable in changes if not is_searchable]
    added_count = len(stored_ids) - _count_live_pages(reader, stored_ids)
    remaining_count = reader.page_count - _count_live_pages(reader, deleted_ids)
    # The difference also covers fetched pages that the traversal has not published.
    return min(max(added_count, indexed_count - remaining_count), indexed_count)


def _get_catch_up_advice(reader: IndexReader) -> str:
    last = reader.catalog.get_last_crawl()
    if is_locked(reader.directory):
        return "Wait for the running command to update the index."
    if last and last.state != "finished":
        return "Resume the crawl with: sitesift crawl"
    return "Update the index with: sitesift reindex"
