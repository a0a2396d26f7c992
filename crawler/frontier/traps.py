"""Learns which URL patterns yield nothing, and holds their remaining URLs back.

A page is productive if it has new text. Two kinds of pattern are cut:

- a URL space that generates itself, such as a calendar or a shop's combined filters, once its
  unproductive pages outnumber what its productive ones, and those that it led to, make up for;
- a link that every page has to a variant of itself, which was never indexable.

All evidence is taken in traversal order, so the result does not depend on response timing.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from weakref import WeakValueDictionary
from zlib import crc32

from crawler.frontier import url_patterns
from crawler.frontier.crawldb import CrawlDb, has_failed
from crawler.frontier.novelty import NoveltyFilter
from crawler.frontier.spill import SpillingDict, SpillingSet
from index_store import urls
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import UrlRecord

_MAX_DEBT, _MAX_DEBT_BELOW_PRODUCTIVE_PAGE = 300, 420
_PRODUCTIVE_PAGE_CREDIT, _ANCESTOR_CREDIT = 10, 50
_MAX_CREDITED_ANCESTORS = 3
_MAX_DEBT_PER_PARENT = 40
"""One page's links are finite, however many they are."""
_SUSPECT_RUN_LENGTH = 2
_MAX_USELESS_VARIANTS = 40
_VARIANT_SAMPLING_INTERVAL = 20
_MIN_STREAK_TO_SAMPLE, _MAX_SAMPLING_INTERVAL = 8, 64
_STREAK_PENALTY = 8
_MAX_SPECULATIVE_LINKS = 100
_MAX_EDITIONS = 64
_MIN_RELATED_SEARCHES = 3
_SEARCH_URL = re.compile(r"/search|[?&](?:q|s|query)=")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?:\d{4})?(?!\d)")
_EDITION_PARAMETER = re.compile(r"[?&](?:hl|l(?:a?ng|anguage|ocale)|v(?:er(?:sion)?)?|view)=")


@dataclass(slots=True, eq=False, weakref_slot=True)
class PatternStats:
    names: tuple[str, ...]
    """Its host, section and shape, or the first of them."""
    broader: PatternStats | None = None
    """Charged for this pattern's first page, because a trap may generate patterns too."""
    debt: int = 0
    """The unproductive pages, less the credit for productive ones."""
    visit_count: int = 0
    productive_streak: int = 0
    unread_count: int = 0
    prefetched_count: int = 0

    @property
    def name(self) -> str:
        return self.names[-1] if len(self.names) == 3 else f"{self.names[-1]}…"


@dataclass(slots=True)
class LinkSource:
    """What is known of the page that first linked to a URL."""

    url: str
    pattern: PatternStats
    is_filtered: bool = False
    unproductive_path: tuple[PatternStats, ...] = ()
    """The patterns of the last consecutive unproductive pages on the path to the URL."""
    id: int = field(default_factory=count().__next__)
    """Identifies it among its copies, which a queue on disk makes."""
    filter_words: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.filter_words = url_patterns.get_filter_words(self.url)


@dataclass(slots=True)
class Candidate:
    """A link, with the patterns that it matches."""

    source: LinkSource
    pattern: PatternStats
    template: str
    is_filtered: bool
    is_sampled: bool
    is_speculative: bool
    is_prefetched: bool = False

    @property
    def max_debt(self) -> float:
        run_length = len(self.source.unproductive_path)
        is_self_generated = self.is_filtered or self.pattern is self.source.pattern
        if not is_self_generated and run_length < _SUSPECT_RUN_LENGTH:
            return math.inf
        return _MAX_DEBT if run_length else _MAX_DEBT_BELOW_PRODUCTIVE_PAGE


class TrapDetector:
    def __init__(self, crawldb: CrawlDb, has_new_link: Callable[[Iterable[int]], bool]) -> None:
        self._crawldb, self._includes_new_link = crawldb, has_new_link
        store = crawldb.spill_store
        self._patterns = WeakValueDictionary[tuple[str, ...], PatternStats]()
        self._visited_patterns: set[PatternStats] = set()
        """The others hold no evidence, so they last only while a link in memory has them."""
        self._word_depths = SpillingDict[str, int](store)
        self._charged_counts = SpillingDict[int, int](store)
        """By source id."""
        self._useless_links = SpillingSet[str](store)
        """A source id and a template."""
        self._editions: defaultdict[str, set[str]] = defaultdict(set)
        self._novelty = NoveltyFilter()
        self._useless_counts = SpillingDict[str, int](store)
        self._useful_templates = SpillingSet[str](store)
        self._prefetched_counts: Counter[str] = Counter()
        self._last_source: LinkSource | None = None

    def share_patterns(self) -> None:
        """Call it before a queue takes this detector's candidates."""
        store = self._crawldb.spill_store
        store.share_type(PatternStats, lambda pattern: pattern.names, self._get_pattern)

    def get_source(self, url: str) -> LinkSource:
        if self._last_source and self._last_source.url == url:
            return self._last_source
        return LinkSource(url, self._get_pattern(url_patterns.get_patterns(url)))

    def classify_link(
        self, url: str, depth: int, source: LinkSource, *, is_speculative: bool = False
    ) -> Candidate:
        """A speculative link is from a page that the traversal has not visited."""
        host, section, shape = url_patterns.get_patterns(url)
        words = url_patterns.get_filter_words(url)
        if not source.filter_words or not words >= source.filter_words:
            is_filtered = source.is_filtered and _has_same_path(url, source.url)
        elif added := words - source.filter_words:
            # A combined filter is its parent's URL plus words that shallower URLs had.
            word_depths = (self._word_depths.get(f"{section} {word}") for word in added)
            is_filtered = all(each is not None and each < depth for each in word_depths)
        else:
            is_filtered = source.is_filtered
        for word in () if is_speculative else words:
            self._word_depths.setdefault(f"{section} {word}", depth)
        name = f"{section} with combined filters" if is_filtered else shape
        pattern = self._get_pattern((host, section, name))
        template = url_patterns.get_template(url, source.url)
        is_sampled = not crc32(urls.get_path_and_query(url).encode()) % _VARIANT_SAMPLING_INTERVAL
        return Candidate(source, pattern, template, is_filtered, is_sampled, is_speculative)

    def _get_pattern(self, names: tuple[str, ...]) -> PatternStats:
        if (pattern := self._patterns.get(names)) is None:
            broader = self._get_pattern(names[:-1]) if len(names) > 1 else None
            pattern = self._patterns[names] = PatternStats(names, broader)
        return pattern

    def check_candidate(self, candidate: Candidate) -> Reason | None:
        """Why the link is not worth a request now, if so."""
        if self._get_variant_budget(candidate) <= 0:
            message = f"no page like {candidate.template} was indexable or had new links"
        elif (pattern := _get_judged_pattern(candidate.pattern)).debt >= candidate.max_debt:
            message = f"pages like {pattern.name} had stopped bringing new text or links"
        else:
            return None
        return Reason(Outcome.TRAP, ReasonCode.TRAP, message)

    def _get_variant_budget(self, candidate: Candidate) -> float:
        if candidate.is_sampled or candidate.template in self._useful_templates:
            return math.inf
        return _MAX_USELESS_VARIANTS - (self._useless_counts.get(candidate.template) or 0)

    def reserve_prefetch(self, candidate: Candidate) -> bool:
        """False if the links in flight may yet show that this one is not worth a request."""
        if candidate.is_prefetched:
            return True
        pattern = _get_judged_pattern(candidate.pattern)
        max_debt = _MAX_SPECULATIVE_LINKS if candidate.is_speculative else candidate.max_debt
        budget = max_debt - pattern.debt + (0 if pattern.debt else pattern.productive_streak**2)
        if candidate.pattern.prefetched_count >= budget:
            return False
        if self._prefetched_counts[candidate.template] >= self._get_variant_budget(candidate):
            return False
        self._set_prefetched(candidate, True)
        return True

    def _set_prefetched(self, candidate: Candidate, is_prefetched: bool) -> None:
        change = is_prefetched - candidate.is_prefetched
        candidate.is_prefetched = is_prefetched
        candidate.pattern.prefetched_count += change
        self._prefetched_counts[candidate.template] += change
        if not self._prefetched_counts[candidate.template]:
            del self._prefetched_counts[candidate.template]

    def release_prefetch(self, candidate: Candidate) -> None:
        self._set_prefetched(candidate, False)

    def record_visit(
        self, candidate: Candidate, url: str, record: UrlRecord, is_first_visit: bool
    ) -> None:
        """`record` is the end of the redirects from `url`."""
        source, pattern = candidate.source, candidate.pattern
        if has_failed(record) and not record.document:
            return  # an outage is no evidence
        self._visited_patterns.add(pattern)
        self._record_variant(candidate, record, is_first_visit)
        path: tuple[PatternStats, ...] = ()
        if is_first_visit and record.document and self._is_productive(candidate, record):
            _credit_pattern(pattern, _PRODUCTIVE_PAGE_CREDIT)
            for ancestor in set(source.unproductive_path) - {pattern}:
                _credit_pattern(ancestor, _ANCESTOR_CREDIT)
        else:
            path = (*source.unproductive_path, pattern)[-_MAX_CREDITED_ANCESTORS:]
            if record.document or len(source.unproductive_path) >= _SUSPECT_RUN_LENGTH:
                charged_count = self._charged_counts.get(source.id) or 0
                if charged_count < _MAX_DEBT_PER_PARENT:
                    self._charged_counts[source.id] = charged_count + 1
                    _charge_pattern(pattern)
        pattern.visit_count += 1
        if record.url != url:
            pattern = self._get_pattern(url_patterns.get_patterns(record.url))
        self._last_source = LinkSource(record.url, pattern, candidate.is_filtered, path)

    def _record_variant(
        self, candidate: Candidate, record: UrlRecord, is_first_visit: bool
    ) -> None:
        template, source = candidate.template, candidate.source
        if template in self._useful_templates:
            return
        is_useful = is_first_visit and (
            record.outcome == Outcome.INDEXED
            or candidate.pattern is source.pattern
            or (record.outcome == Outcome.DUPLICATE and _may_be_edition(record.url, source.url))
            or self._has_new_link(record)
        )
        if is_useful:
            self._useful_templates.add(template)
        elif (
            record.outcome != Outcome.GONE and f"{source.id} {template}" not in self._useless_links
        ):
            self._useless_links.add(f"{source.id} {template}")
            self._useless_counts[template] = (self._useless_counts.get(template) or 0) + 1

    def _has_new_link(self, record: UrlRecord) -> bool:
        return self._includes_new_link(self._list_links(record))

    def _list_links(self, record: UrlRecord) -> list[int]:
        return list(self._crawldb.get_parse_data(record).followed_links) if record.document else []

    def _is_productive(self, candidate: Candidate, record: UrlRecord) -> bool:
        pattern = candidate.pattern
        if record.outcome == Outcome.NOINDEX:
            return False
        is_dated = _YEAR.search(urls.get_path_and_query(record.url))
        if candidate.max_debt == math.inf and not is_dated:
            if not self._has_new_link(record):
                return True  # its text can't affect what is cut
            if not pattern.debt and not candidate.source.unproductive_path:
                # A manual has hundreds of small patterns, so those not suspected share a sample.
                pattern = self._get_pattern(pattern.names[:1])
        namespace = self._assign_namespace(record.url)  # also if it is not read
        # Reading is costly, so only a sample of a consistently productive pattern is read.
        interval = min(pattern.productive_streak - _MIN_STREAK_TO_SAMPLE, _MAX_SAMPLING_INTERVAL)
        if not pattern.debt and pattern.unread_count < interval:
            pattern.unread_count += 1
            return True
        is_productive = self._has_new_text(candidate, record, namespace)
        streak = pattern.productive_streak
        pattern.productive_streak = (
            streak + 1 if is_productive else max(streak - _STREAK_PENALTY, 0)
        )
        pattern.unread_count = 0
        return is_productive

    def _assign_namespace(self, url: str) -> str:
        """Each version or translation of a manual may repeat the others."""
        host, edition = urls.get_authority(url), url_patterns.get_edition(url)
        if len(editions := self._editions[host]) < _MAX_EDITIONS:
            editions.add(edition)
        return f"{host}/{edition}" if edition in editions else host

    def _has_new_text(self, candidate: Candidate, record: UrlRecord, namespace: str) -> bool:
        text = self._crawldb.catalog.get_text(record.document or 0)
        if text is None:
            return False
        is_self_generated = candidate.pattern is candidate.source.pattern
        query_words = self._list_query_words(record) if is_self_generated else set()
        if self._novelty.add_text(text.title, text.alt + b"\n" + text.text, namespace, query_words):
            return True
        # A record, such as an invoice, may differ only in its numbers. So does a calendar's day.
        return (
            not (is_self_generated or candidate.is_filtered)
            and not _YEAR.search(f"{urls.get_path_and_query(record.url)} {text.title.decode()}")
            and self._novelty.add_title(text.title, namespace)
            and not self._has_new_link(record)
        )

    def _list_query_words(self, record: UrlRecord) -> set[str]:
        """A search page repeats its own query, and those of the searches that it links to."""
        shape = url_patterns.get_patterns(record.url)[2]
        links = (self._crawldb.get_record_by_id(i).url for i in self._list_links(record))
        siblings = [url for url in links if url_patterns.get_patterns(url)[2] == shape]
        if len(siblings) < _MIN_RELATED_SEARCHES and not _SEARCH_URL.search(record.url):
            return set()
        return set().union(*map(url_patterns.get_words, [record.url, *siblings]))


def _has_same_path(url: str, other_url: str) -> bool:
    return url.partition("?")[0] == other_url.partition("?")[0]


def _may_be_edition(url: str, parent_url: str) -> bool:
    """Whether `url` may be its parent in another version or language, where others differ."""
    name, parent_name = (each.rstrip("/").rpartition("/")[2] for each in (url, parent_url))
    return name == parent_name or bool(_EDITION_PARAMETER.search(url))


def _get_judged_pattern(pattern: PatternStats) -> PatternStats:
    """A pattern that has had no page is judged by the others of its section, or host."""
    while not pattern.visit_count and pattern.broader:
        pattern = pattern.broader
    return pattern


def _charge_pattern(pattern: PatternStats) -> None:
    pattern.debt += 1
    if not pattern.visit_count and pattern.broader:
        _charge_pattern(pattern.broader)
        pattern.broader.visit_count += 1


def _credit_pattern(pattern: PatternStats, credit: int) -> None:
    pattern.debt = max(pattern.debt - credit, 0)
    if not pattern.visit_count and pattern.broader:
        _credit_pattern(pattern.broader, credit)
        pattern.broader.visit_count += 1
