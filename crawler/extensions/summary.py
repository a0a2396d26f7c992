"""What a crawl reports at its end: what it did, why it did no more, and what to type next."""

import shlex
import time
from collections import Counter
from itertools import islice

from crawler.config.crawl_plan import Seed
from crawler.extensions.console import Console
from crawler.extensions.held_back import describe_alert, save_held_back_sites
from crawler.extract.formats import get_suffix
from crawler.frontier.frontier import CrawlReport
from crawler.frontier.review import SiteAlert
from crawler.frontier.session_monitor import SESSION_ENDED
from crawler.result import CrawlResult
from index_store.catalog.outcomes import (
    CODES_WITH_REMEDY,
    HELD_BACK_CODES,
    Outcome,
    ReasonCode,
    get_advice,
)
from index_store.catalog.records import HeldBackSite, UrlRecord
from index_store.catalog.writer import CatalogWriter
from index_store.store.paths import format_index_option
from index_store.utils.formatting import format_count

_MAX_CUT_PATTERNS = 6
_FEW_PAGES = 2
_MAX_EXAMPLES = 5
_LOGIN_ADVICE = get_advice(Outcome.FAILED, ReasonCode.SIGN_IN_REQUIRED)
_SEED_ADVICE = "Check the URL, and that the site is up."
_SKIPPED_OUTCOMES = (
    *(Outcome.ROBOTS, Outcome.NOINDEX, Outcome.DUPLICATE, Outcome.TOO_DEEP, Outcome.OVER_LIMIT),
    *(Outcome.TRAP, Outcome.TOO_LARGE, Outcome.UNSUPPORTED, Outcome.OUT_OF_SCOPE),
)
_LIMIT_OUTCOMES = {Outcome.TOO_DEEP, Outcome.OVER_LIMIT}
_USER_COMPONENT_CODES = (
    ReasonCode.ITEM_DROPPED,
    ReasonCode.COMPONENT_ERROR,
    ReasonCode.REQUEST_IGNORED,
)


class CrawlSummary:
    def __init__(
        self, catalog: CatalogWriter, console: Console, seeds: list[Seed], allow_removals: bool
    ) -> None:
        self.failure: str | None = None
        self._catalog, self._console, self._seeds = catalog, console, seeds
        self._allow_removals = allow_removals
        self._held_back_sites: list[HeldBackSite] = []
        self._is_recrawl = catalog.get_revision() > 0
        self._started_at = time.monotonic()
        self._change_counts: Counter[str] = Counter()
        self._skipped_count = 0
        self._warnings: list[str] = []
        self._unread_suffix_counts: Counter[str] = Counter()

    def record_alerts(self, alerts: list[SiteAlert]) -> None:
        self._held_back_sites = [describe_alert(a, self._seeds, self._catalog) for a in alerts]
        self._catalog.commit()
        save_held_back_sites(self._catalog, self._held_back_sites, alerts)

    def evaluate_crawl(
        self, report: CrawlReport, change_counts: Counter[str], disabled_hosts: dict[str, str]
    ) -> None:
        """Call it for a complete crawl, while the catalog is open."""
        self._change_counts, self._skipped_count = change_counts, report.skipped_count
        self.failure = self._get_failure_message(report)
        self._warnings = self._collect_warnings(report, disabled_hosts) + report.lastmod_warnings
        self._unread_suffix_counts = self._count_unread_files()

    def print_interruption(self, close_reason: str | None) -> None:
        cause = f" ({close_reason})" if close_reason else ""
        self._console.log_message(
            f"Stopped{cause}, with {self._format_page_count()} stored. "
            "To go on, run the same command again."
        )

    def list_errors(self) -> list[str]:
        if self.failure:
            return [self.failure]
        return [f"{site.cause} {site.remedy}" for site in self._held_back_sites]

    def build_result(self, change_counts: Counter[str], *, is_complete: bool) -> CrawlResult:
        outcomes = {str(name): count for name, count in self._catalog.get_outcome_counts().items()}
        return CrawlResult(
            index=self._catalog.directory.absolute(),
            page_count=outcomes.get(Outcome.INDEXED, 0),
            new_count=change_counts["new"],
            changed_count=change_counts["changed"],
            unchanged_count=change_counts["unchanged"],
            skipped_count=self._skipped_count,
            removed_count=change_counts["removed"],
            failed_count=change_counts["failed"] + change_counts["kept"],
            outcome_counts=outcomes,
            warnings=self._warnings,
            elapsed_seconds=time.monotonic() - self._started_at,
            is_complete=is_complete,
        )

    def print_result(self) -> int:
        """Returns the exit status."""
        log_message, counts = self._console.log_message, self._change_counts
        if self.failure:
            log_message(f"sitesift: {self.failure}", "error")
            return 1
        directory, outcomes = self._catalog.directory, self._catalog.get_outcome_counts()
        index_option = format_index_option(directory)
        changes = [
            f"{counts[name]:,} {name}" for name in ("new", "changed", "unchanged", "removed")
        ]
        changes.append(f"{counts['failed'] + counts['kept']:,} failed")
        log_message(
            f"{shlex.quote(str(directory))} holds {self._format_page_count()}, "
            f"after {time.monotonic() - self._started_at:.1f} s: {', '.join(changes)}."
        )
        if self._skipped_count:
            log_message(
                f"Skipped {format_count(self._skipped_count, 'page')} whose sitemap lastmod is "
                "unchanged, after checking a sample."
            )
        if skipped := [
            f"{outcomes[name]:,} {name}" for name in _SKIPPED_OUTCOMES if name in outcomes
        ]:
            log_message(
                f"Left out: {', '.join(skipped)}. For any URL: sitesift why URL{index_option}"
            )
        if unread := self._unread_suffix_counts:
            common = [f"{count:,} {suffix}" for suffix, count in unread.most_common(_MAX_EXAMPLES)]
            rest = ", ..." if len(unread) > _MAX_EXAMPLES else ""
            log_message(
                f"Not read: {format_count(unread.total(), 'file')} ({', '.join(common)}{rest})."
            )
        if counts["failed"] or (counts["removed"] and Outcome.GONE in outcomes):
            log_message(f"List the broken links: sitesift broken{index_option}")
        for warning in self._warnings:
            log_message(warning, "warning")
        for error in self.list_errors():
            log_message(f"sitesift: {error}", "error")
        if self._held_back_sites:
            return 1
        log_message(
            f"Next: sitesift search 'some words'{index_option}   or   sitesift serve{index_option}"
        )
        return 0

    def _count_unread_files(self) -> Counter[str]:
        """Count by suffix the files in the directory seeds that gave no text."""
        seed_ids = {seed.id for seed in self._seeds if seed.is_directory}
        if not seed_ids or not (crawl := self._catalog.get_last_crawl()):
            return Counter()
        records = self._catalog.iter_records_with_outcome(Outcome.UNSUPPORTED, Outcome.TOO_LARGE)
        return Counter(
            get_suffix(record.url.rpartition("/")[2]) or "without a suffix"
            for record in records
            if record.seed in seed_ids and record.crawl == crawl.id and not record.url.endswith("/")
        )

    def _format_page_count(self) -> str:
        return format_count(self._catalog.get_outcome_counts().get(Outcome.INDEXED, 0), "page")

    def _get_failure_message(self, report: CrawlReport) -> str | None:
        if report.alerts:
            return None
        if report.indexed_count and any(
            seed.is_directory or _was_fetched(record) or record.crawl is None
            for seed, record in report.seed_final_records
        ):
            return None
        if self._change_counts["removed"] and self._allow_removals:
            return None
        if not report.seed_final_records:
            return None if report.indexed_count else f"{self._seeds[0].source} holds no page."
        seed, record = report.seed_final_records[0]
        if seed.is_directory:
            return f"{seed.source} holds no page. Give the directory that holds the built HTML."
        prefix = "Nothing was indexed from" if _was_fetched(record) else "Can't fetch"
        return f"{prefix} {_format_outcome(record)}"

    def _collect_warnings(self, report: CrawlReport, disabled_hosts: dict[str, str]) -> list[str]:
        seed_records = [
            record for seed, record in report.seed_final_records if not seed.is_directory
        ]
        warnings = [
            f"Can't fetch {_format_outcome(record)}"
            for record in seed_records
            if record.crawl
            and not _was_fetched(record)
            and (record.error_code or record.reason_code) not in HELD_BACK_CODES
        ][:_MAX_EXAMPLES]
        failed_hosts = {h: c for h, c in disabled_hosts.items() if c != SESSION_ENDED.message}
        for host, cause in islice(failed_hosts.items(), _MAX_EXAMPLES):
            warnings.append(f"Gave up on {host}, as {cause}. {get_advice(Outcome.FAILED)}")
        warnings += self._describe_rejected_pages(report)
        outcomes = self._catalog.get_outcome_counts()
        warnings += self._describe_cut_urls()
        urls_by_code = {record.reason_code: record.url for record in reversed(seed_records)}
        is_small = report.indexed_count <= _FEW_PAGES
        if ReasonCode.APP_SHELL in urls_by_code and report.indexed_count <= 5 * _FEW_PAGES:
            url = urls_by_code[ReasonCode.APP_SHELL]
            warnings.append(f"{url} seems to be written by scripts. Try: --render auto")
        elif is_small and ReasonCode.LOGIN_PAGE in urls_by_code:
            warnings.append(f"The seed is a sign-in page. {_LOGIN_ADVICE}")
        elif is_small and not self._is_recrawl and not outcomes.keys() & _LIMIT_OUTCOMES:
            warnings += self._explain_small_index()
        return warnings

    def _describe_cut_urls(self) -> list[str]:
        records = self._catalog.iter_records_with_outcome(Outcome.TRAP)
        counts = Counter(record.reason for record in records)
        if not counts:
            return []
        lines = [f"Cut {format_count(counts.total(), 'URL')} as traps or actions:"]
        for reason, count in counts.most_common(_MAX_CUT_PATTERNS):
            lines.append(f"  {count:>6,}  {reason[:200]}")
        if (other_count := len(counts) - _MAX_CUT_PATTERNS) > 0:
            lines.append(f"          and {format_count(other_count, 'other pattern')}")
        return [*lines, get_advice(Outcome.TRAP)]

    def _describe_rejected_pages(self, report: CrawlReport) -> list[str]:
        """One line for each kind of response that gave a new URL no page."""
        crawl = self._catalog.get_last_crawl()
        records = [
            record
            for record in self._catalog.iter_records_with_outcome(Outcome.FAILED)
            if record.reason_code in HELD_BACK_CODES and crawl and record.crawl == crawl.id
        ]
        examples = {record.reason_code: record for record in reversed(records)}
        return [
            f"{format_count(count, 'URL')} gave no page, such as {_format_outcome(examples[code])}"
            for code, count in Counter(record.reason_code for record in records).items()
            if not report.alerts
        ]

    def _explain_small_index(self) -> list[str]:
        outcomes = (Outcome.ROBOTS, Outcome.OUT_OF_SCOPE, Outcome.NOINDEX, Outcome.FAILED)
        records = list(islice(self._catalog.iter_records_with_outcome(*outcomes), 1000))
        examples = {record.reason: record for record in reversed(records)}
        return [
            f"{format_count(count, 'link')} gave no page, such as "
            + _format_outcome(examples[reason], default_advice="")
            for reason, count in Counter(record.reason for record in records).most_common(1)
        ]


def _was_fetched(record: UrlRecord) -> bool:
    return record.document is not None and record.error_code is None


def _format_outcome(record: UrlRecord, default_advice: str = _SEED_ADVICE) -> str:
    code = record.error_code or record.reason_code
    if code == ReasonCode.LOGIN_PAGE:
        advice = _LOGIN_ADVICE
    elif code in HELD_BACK_CODES:
        advice = get_advice(record.outcome, code)
    elif code in CODES_WITH_REMEDY or code in (ReasonCode.TIMEOUT, *_USER_COMPONENT_CODES):
        advice = ""
    elif record.outcome in (Outcome.ROBOTS, Outcome.NOINDEX):
        advice = get_advice(record.outcome)
    else:
        advice = default_advice
    return f"{record.url}: {record.error or record.reason}. {advice}".rstrip()
