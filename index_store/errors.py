"""User-facing errors. Each message states the cause and the fix."""

lazy from difflib import get_close_matches


class SitesiftError(Exception):
    """Something failed in a way that the user can act on."""

    exit_status = 1


class UsageError(SitesiftError, ValueError):
    """An option, a URL or a query can't be used as given."""

    exit_status = 2


class NotFoundError(SitesiftError, LookupError):
    """There is no such index or page."""


class DamagedIndexError(SitesiftError):
    """A file of the index is missing or unreadable."""


def suggest(name: str, choices: list[str]) -> str:
    """Return a sentence that suggests the one of `choices` closest to the misspelled `name`."""
    nearest = get_close_matches(name, choices, n=1, cutoff=0)
    return f"Did you mean {nearest[0]}?" if nearest else ""


def make_missing_extra_error(feature: str, extra: str) -> SitesiftError:
    return SitesiftError(f"{feature} needs the {extra} extra. Run: pip install 'sitesift[{extra}]'")
