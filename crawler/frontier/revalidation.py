"""Whether to trust a 304. Many servers send one for any date that is not earlier."""

from crawler.fetch.types import STATUS_NOT_MODIFIED, FetchResult
from crawler.frontier.request import RevalidationStep
from index_store.catalog.records import UrlRecord


def get_next_step(
    step: RevalidationStep, record: UrlRecord, result: FetchResult
) -> RevalidationStep | None:
    """The further request that a stored page needs, if any."""
    is_conditional = step is RevalidationStep.CONDITIONAL_GET
    if step is RevalidationStep.GET or (is_conditional and result.status != STATUS_NOT_MODIFIED):
        return None
    if result.reason or result.location:
        return None
    if result.has_robots_tags or result.modified not in (None, record.modified):
        return RevalidationStep.GET
    is_date_unconfirmed = record.modified and not record.etag and not result.modified
    return RevalidationStep.HEAD if is_conditional and is_date_unconfirmed else None
