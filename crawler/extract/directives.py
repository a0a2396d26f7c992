"""Robots directives, from a meta tag or the X-Robots-Tag header."""

import re
from collections.abc import Iterable, Iterator

from crawler.extract.page import Page, RawContent

AGENT = "sitesift"
# In these directives the colon precedes a value, and does not follow a user agent.
_DIRECTIVES_WITH_VALUES = (
    "max-snippet",
    "max-image-preview",
    "max-video-preview",
    "unavailable_after",
)


def apply_robots_directives(
    page: Page, source: RawContent, meta_values: Iterable[str] = ()
) -> None:
    """Apply the directives in the headers of `source` and in `meta_values`."""
    directives = ",".join([*meta_values, *_select_header_directives(source.robots_tags)])
    if not directives or source.options.ignore_noindex:
        return
    tokens = re.split(r"[\s,;]+", re.sub(r":\s+", ":", directives.lower()))
    page.noindex = "noindex" in tokens or "none" in tokens
    # The user can only have named a noindex seed for its links.
    if ("nofollow" in tokens or "none" in tokens) and not (page.noindex and source.is_seed):
        page.followed_link_count = 0


def _select_header_directives(values: tuple[str, ...]) -> Iterator[str]:
    for value in values:
        agent = AGENT
        for part in value.lower().split(","):
            match = re.match(r"\s*([a-z][\w-]*)\s*:(.*)", part)
            if match and match[1] not in _DIRECTIVES_WITH_VALUES:
                agent, part = match[1], match[2]
            if agent in (AGENT, "robots"):
                yield part
