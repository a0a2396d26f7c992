"""Top-k selection without a full sort."""

from itertools import repeat

import numpy as np

from index_store.segments.arrays import Array

_MIN_GROUP_COUNT = 256

type RankedDoc = tuple[int, float, int, int]
"""A sort key: the negated date (or 0), the negated score, the segment's ordinal and the docnum."""


def compute_lower_bound(scores: Array, count: int) -> float:
    """Return a lower bound on the top `count` of `scores`: the `count`th largest group maximum."""
    group_count = min(_MIN_GROUP_COUNT + 2 * count, len(scores))
    if not 0 < count <= group_count:
        return 0
    groups = scores[: len(scores) // group_count * group_count].reshape(-1, group_count)
    maxima: Array = np.maximum.reduce(groups)
    maxima.sort()
    bound: float = maxima.item(-count)
    return bound


def select_top_candidates(scores: Array, count: int, mask: Array | None = None) -> Array:
    """Return sorted docnums that include the top `count` in `mask`, outside which scores are 0.

    `mask` defaults to the positive `scores`.
    """
    if (bound := compute_lower_bound(scores, count)) > 0:
        return (scores >= bound).nonzero()[0]
    return (scores > 0 if mask is None else mask).nonzero()[0]


def select_top_docs(
    segment_ord: int, docnums: Array, scores: Array, dates: Array | None, count: int
) -> list[RankedDoc]:
    """Return the top `count` of `docnums`, which have `scores`, and `dates` to sort by first."""
    scores = -scores
    if dates is None:
        order = scores.argsort(kind="stable")[:count]
        date_keys = [0] * len(order)
    else:
        order = np.lexsort((scores, -dates))[:count]
        date_keys = (-dates.take(order)).tolist()
    return list(
        zip(
            date_keys,
            scores.take(order).tolist(),
            repeat(segment_ord),
            docnums.take(order).tolist(),
        )
    )
