"""Describes each site that a crawl held back, with the remedy for its cause."""

import shlex
from collections import Counter

from crawler.config.crawl_plan import LIMIT_OPTIONS, Seed, SeedOptions
from crawler.config.options import format_flag
from crawler.config.seeds import file_url_to_path
from crawler.frontier.review import SiteAlert
from index_store.catalog.outcomes import HELD_BACK_CODES, ReasonCode, get_advice
from index_store.catalog.records import HeldBackSite
from index_store.catalog.writer import CatalogWriter
from index_store.store.paths import format_index_option
from index_store.utils.formatting import format_count

_SITES_KEY, _EXAMPLES_KEY = "held_back_sites", "held_back_examples"
# A site with several causes gets the first, so that no advice overwrites pages with an error.
_CAUSES = (
    *(ReasonCode.SESSION_ENDED, ReasonCode.BOT_CHECK, ReasonCode.SIGN_IN_REQUIRED),
    *(ReasonCode.ERROR_PAGE, ReasonCode.MASS_DELETION),
)


def describe_alert(alert: SiteAlert, seeds: list[Seed], catalog: CatalogWriter) -> HeldBackSite:
    origin, count = alert.origin, len(alert.records)
    if alert.has_session_ended:
        code = ReasonCode.SESSION_ENDED
        cause = f"The session on {origin} has ended, so its crawl stopped. Nothing was removed."
        return HeldBackSite(origin, alert.page_count, code, cause, get_advice("", code))
    code = next(code for code in _CAUSES if code in {r.error_code for r in alert.records})
    records = [record for record in alert.records if record.error_code == code]
    [(message, _)] = Counter(record.error for record in records).most_common(1)
    example = next(record for record in records if record.error == message)
    seed = next((seed for seed in seeds if seed.id == example.seed), seeds[0])
    site = file_url_to_path(seed.source) if seed.is_directory else origin
    cause = (
        f"Kept the old text of {count:,} of {format_count(alert.page_count, 'page')} on {site}, "
        f"such as {example.url}: {message}."
    )
    command = _format_command(seed, origin) + format_index_option(catalog.directory)
    if code == ReasonCode.BOT_CHECK:
        remedy = get_advice("", code)
    elif seed.options.needs_credentials and (
        code == ReasonCode.SIGN_IN_REQUIRED or example.status == 403
    ):
        remedy = (
            f"The session may have ended. {get_advice('', ReasonCode.SESSION_ENDED)} "
            "To drop a page that you may no longer read, use sitesift remove."
        )
    elif code == ReasonCode.SIGN_IN_REQUIRED:
        remedy = f"{get_advice('', code)} If these pages are private now, run: {command}"
    else:
        remedy = f"Look at that page. If the site has really changed so, run: {command}"
        if seed.options.needs_credentials:
            remedy = f"If the session has ended, renew it and crawl again. Otherwise: {remedy}"
    return HeldBackSite(origin, count, code, cause, remedy)


def save_held_back_sites(
    catalog: CatalogWriter, sites: list[HeldBackSite], alerts: list[SiteAlert]
) -> None:
    """An earlier crawl's site stays listed while its example page is held back."""
    examples: dict[str, str] = {}
    for origin, url in catalog.get_meta(_EXAMPLES_KEY, dict).items():
        record = catalog.get_record(url)
        if record and record.error_code in HELD_BACK_CODES:
            examples[origin] = url
    earlier = {s.origin: s for s in catalog.list_held_back_sites() if s.origin in examples}
    examples |= {alert.origin: alert.records[0].url for alert in alerts if alert.records}
    catalog.set_meta(_SITES_KEY, list((earlier | {site.origin: site for site in sites}).values()))
    catalog.set_meta(_EXAMPLES_KEY, examples)


def _format_command(seed: Seed, origin: str) -> str:
    """With the seed's limits, which a typed URL does not inherit."""
    source = str(file_url_to_path(seed.source)) if seed.is_directory else seed.source
    arguments = ["sitesift", "crawl", source]
    for name in LIMIT_OPTIONS:
        if (value := getattr(seed.options, name)) != getattr(SeedOptions(), name):
            for each in value if isinstance(value, tuple) else [value]:
                arguments += [format_flag(name), str(each)]
    return shlex.join([*arguments, "--allow-removals-on", origin])
