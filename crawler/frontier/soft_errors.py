"""Tells a page from an error, a bot check, a sign-in page and a soft 404 that answer 200.

The evidence is the site's own: what the URL gave before, what other URLs give now, and what a URL
that can't exist gives. CASES is the whole policy; the first case that applies decides.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawler.fetch.error_phrases import Hint, find_hint
from crawler.fetch.types import BOT_CHECK
from crawler.frontier.page_profile import (
    PageProfile,
    are_unrelated,
    group_same_texts,
    group_similar_texts,
    split_words,
)
from crawler.frontier.scope import is_login_url
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import UrlRecord

_BLANK_LENGTH_RATIO = 0.1
_MAX_TINY_WORDS, _MAX_BRIEF_WORDS = 30, 50
_MAX_ARTICLE_URLS = 3
_MIN_LOST_LINKS, _MIN_LOST_WORDS = 3, 5
_MIN_PAGES_WITH_REQUEST_IDS = 3
_MIN_TEMPLATE_PAGES = 10

SOFT_404 = Reason(Outcome.GONE, ReasonCode.SOFT_404, "it answers 200 with a “not found” page")
SIGN_IN = Reason(Outcome.FAILED, ReasonCode.SIGN_IN_REQUIRED, "it answers with a sign-in page")
_ERROR = Reason(Outcome.FAILED, ReasonCode.ERROR_PAGE, "it answers 200 with an error message")
_SHARED = _ERROR._replace(message="it answers with the same text as unrelated pages")
_BLANK = _ERROR._replace(message="it answers with an almost blank page")


class Change(NamedTuple):
    """How a response differs from the stored page."""

    old_words_hash: int
    old_hint: Hint | None
    is_replaced: bool
    """Most of the old words are gone."""
    has_lost_words: bool
    has_shrunk: bool
    is_blank: bool
    has_lost_links: bool

    @classmethod
    def compare(cls, old: PageProfile, new: PageProfile) -> Change:
        old_words = set(old.words) - new.url_words
        is_tiny = len(new.words) < _MAX_TINY_WORDS
        is_halved = len(old.words) > max(len(new.words) * 2, _MAX_TINY_WORDS)
        lost_count = len(old_words.difference(new.words))
        is_replaced = lost_count * 2 >= len(old_words)
        return cls(
            # Pages that one template fills with their titles were alike before, too.
            hash(frozenset(old_words if is_replaced else old_words - split_words(old.title))),
            old.hint,
            is_replaced,
            has_lost_words=is_replaced or lost_count >= _MIN_LOST_WORDS,
            has_shrunk=is_tiny or is_halved,
            is_blank=is_tiny and len(new.text) < len(old.text) * _BLANK_LENGTH_RATIO,
            has_lost_links=is_halved and old.link_count >= _MIN_LOST_LINKS and not new.link_count,
        )


@dataclass(slots=True)
class Suspect:
    record: UrlRecord
    profile: PageProfile
    change: Change | None
    """None if the URL had no searchable page."""
    share_count: int = 0
    """The number of URLs with this text, if some are unrelated."""
    shares_login_form: bool = False
    has_displaced_pages: bool = False
    """Stored pages with different texts now have this one."""
    has_request_ids: bool = False
    matches_probe: bool = False
    is_probe_trusted: bool = False

    @property
    def hint(self) -> Hint | None:
        hint = self.profile.hint
        return None if self.change and self.change.old_hint == hint else hint

    @property
    def is_linkless(self) -> bool:
        return not self.profile.link_count

    @property
    def is_replaced(self) -> bool:
        return bool(self.change and self.change.is_replaced)

    @property
    def has_prominent_hint(self) -> bool:
        return self.profile.has_hint_in_title or len(self.profile.words) < _MAX_TINY_WORDS

    @property
    def has_lost_text(self) -> bool:
        return bool(self.change and self.change.is_replaced and self.change.has_shrunk)

    @property
    def is_noindex(self) -> bool:
        return self.record.outcome == Outcome.NOINDEX

    @property
    def is_notice(self) -> bool:
        """Whether there is evidence that its hint is no article's subject."""
        return self.has_lost_text or self.is_shared_notice

    @property
    def is_shared_notice(self) -> bool:
        if self.change:
            return self.share_count > 0 and (self.is_replaced or self.has_prominent_hint)
        if self.is_noindex or not self.has_prominent_hint:
            return False
        # An article may have an alias or two.
        is_brief = len(self.profile.words) < _MAX_BRIEF_WORDS
        return self.share_count > (0 if is_brief else _MAX_ARTICLE_URLS)

    @property
    def is_login_form(self) -> bool:
        return self.record.reason_code == ReasonCode.LOGIN_PAGE


class Case(NamedTuple):
    description: str
    applies: Callable[[Suspect], object]
    reason: Reason


CASES = (
    Case(
        "a challenge's phrase, on a page that is shared, has lost its text or has no links",
        lambda s: (
            s.hint is Hint.BOT_CHECK and (s.is_notice or (s.is_linkless and s.has_prominent_hint))
        ),
        BOT_CHECK,
    ),
    Case(
        "a challenge's phrase, on a noindex page in the place of a stored one",
        lambda s: s.hint is Hint.BOT_CHECK and s.is_noindex and s.is_replaced,
        BOT_CHECK,
    ),
    Case(
        "a password form in the place of a stored page",
        lambda s: s.is_login_form and (s.is_replaced or s.has_displaced_pages),
        SIGN_IN,
    ),
    Case(
        "one password form on unrelated URLs",
        lambda s: s.shares_login_form and not s.change and not is_login_url(s.record.url),
        SIGN_IN,
    ),
    Case("a request to sign in", lambda s: s.hint is Hint.SIGN_IN and s.is_notice, SIGN_IN),
    Case("an error's phrase", lambda s: s.hint is Hint.ERROR and s.is_notice, _ERROR),
    Case(
        # During an outage the probe gets the error page too, which must remove no stored page.
        "the text that a URL which can't exist gets",
        lambda s: s.matches_probe and (s.is_probe_trusted or not s.change),
        SOFT_404,
    ),
    Case(
        "a “not found” phrase on unrelated URLs",
        lambda s: (
            s.hint is Hint.NOT_FOUND
            and s.is_shared_notice
            and (s.profile.has_hint_in_title or not s.change)
        ),
        SOFT_404,
    ),
    Case("one text in the place of several pages", lambda s: s.has_displaced_pages, _SHARED),
    Case("the probe's text, not known as a 404's", lambda s: s.matches_probe, _SHARED),
    Case(
        "a “not found” phrase in the place of a stored page",
        lambda s: s.hint is Hint.NOT_FOUND and s.has_lost_text,
        _ERROR,
    ),
    Case(
        "almost no text in the place of a stored page",
        lambda s: s.change and s.change.is_blank and not s.is_noindex,
        _BLANK,
    ),
    Case(
        "a stored page has lost its text and all of its links",
        lambda s: s.has_lost_text and s.change and s.change.has_lost_links,
        _ERROR,
    ),
    Case(
        "pages without links that differ only in a request id",
        lambda s: s.has_request_ids and s.is_linkless,
        _SHARED,
    ),
)


class ProbeEvidence(NamedTuple):
    """What a site answers for URLs that can't exist."""

    pages: Sequence[PageProfile] = ()
    known_pages: Sequence[PageProfile] = ()
    """Those of an earlier crawl that had no outage."""
    redirect_urls: Sequence[str] = ()


def judge_site(
    suspects: Sequence[Suspect], evidence: ProbeEvidence, page_count: int
) -> dict[int, Reason]:
    """The reason for each of one site's `suspects` that is no page, by URL id."""
    _mark_shared_texts(suspects)
    _mark_probe_matches(suspects, evidence, page_count)
    return {
        suspect.record.id: case.reason
        for suspect in suspects
        if (case := next((case for case in CASES if case.applies(suspect)), None))
    }


def _mark_shared_texts(suspects: Sequence[Suspect]) -> None:
    suspects_by_profile = {suspect.profile: suspect for suspect in suspects}
    retitled = (
        s.profile for s in suspects if s.change and s.change.is_replaced and s.profile.has_new_title
    )
    for group in (*group_same_texts(list(suspects_by_profile)), *group_similar_texts(retitled)):
        if len(group) > 1:
            _mark_group([suspects_by_profile[profile] for profile in group])


def _mark_group(members: list[Suspect]) -> None:
    """`members` have one text."""
    first_url = members[0].record.url
    has_unrelated_urls = any(are_unrelated(first_url, member.record.url) for member in members)
    old_texts = {
        change.old_words_hash
        for change in (member.change for member in members)
        if change and (change.has_lost_words if has_unrelated_urls else change.is_replaced)
    }
    if not has_unrelated_urls and len(old_texts) < 2:
        return
    id_count = len({member.profile.identifiers for member in members})
    has_login_form = any(member.is_login_form for member in members) and all(
        member.record.depth
        for member in members  # a seed's form has its own warning
    )
    title_counts = Counter(member.profile.generic_title for member in members)
    for member in members:
        member.has_displaced_pages |= len(old_texts) > 1
        # New pages with titles of their own are real, even if only numbers tell them apart.
        count = len(members) if member.change else title_counts[member.profile.generic_title]
        if count > 1:
            member.share_count = max(member.share_count, count)
            member.shares_login_form |= has_login_form
            member.has_request_ids |= id_count >= _MIN_PAGES_WITH_REQUEST_IDS


def _matches_probe(probe: PageProfile, suspect: Suspect) -> bool:
    page = suspect.profile
    if probe.hint is not Hint.NOT_FOUND:
        return page.link_count <= probe.link_count and probe.has_same_text(page)
    # A "not found" page may go on with varying suggestions.
    has_same_title = probe.has_hint_in_title and probe.generic_title == page.generic_title
    is_newly_titled = suspect.is_replaced and page.has_new_title
    return probe.has_same_text(page) or (
        has_same_title and (is_newly_titled or probe.has_same_opening(page))
    )


def _mark_probe_matches(
    suspects: Sequence[Suspect], evidence: ProbeEvidence, page_count: int
) -> None:
    for probe in evidence.pages:
        matches = [suspect for suspect in suspects if _matches_probe(probe, suspect)]
        is_trusted = probe.hint is Hint.NOT_FOUND or any(
            map(probe.has_same_text, evidence.known_pages)
        )
        # A template that fills in the URL's words gives a page for any URL.
        is_template = len(matches) > max(_MIN_TEMPLATE_PAGES, page_count / 2)
        for suspect in matches if is_trusted or not is_template else ():
            suspect.matches_probe, suspect.is_probe_trusted = True, is_trusted
    for suspect in suspects:
        if suspect.record.url in evidence.redirect_urls and not suspect.change:
            suspect.matches_probe |= find_hint(suspect.profile.title) is Hint.NOT_FOUND
