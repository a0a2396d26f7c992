"""A variant of a query's words, and its postings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from index_store.search.reader_manager import IndexReader
from index_store.search.vocabulary import Postings, Vocabulary
from index_store.segments.arrays import Array


class VariantKind(Enum):
    """The value is the variant's weight, relative to the typed form."""

    SYNONYM = 0.9
    """From the index's synonym list."""
    SPELLING = 0.8
    """The same word joined or split, or a version number with or without its `v`."""
    COMPLETION = 0.7
    """A word that starts with the typed one, which is in no page."""
    COMPOUND = 0.6
    """A compound that contains the word, or the word with another attached prefix."""


@dataclass(frozen=True, slots=True)
class Variant:
    """A word or phrase of the index that also matches some words of a query."""

    source: tuple[str, ...]
    """The surface forms of those query words."""
    forms: tuple[str, ...]
    kind: VariantKind
    postings: list[Postings | None] = field(compare=False)
    """One item for each local segment. Deleted pages are included."""


def load_variant(
    reader: Vocabulary, source: tuple[str, ...], forms: tuple[str, ...], kind: VariantKind
) -> Variant | None:
    """Return the variant `forms` of `source`, or None if no live page contains it."""
    postings = reader.load_postings(forms)
    return None if postings is None else Variant(source, forms, kind, postings)


def find_best_variant(variants: Iterable[Variant], segment_ord: int, docnum: int) -> Variant:
    """Return the one of `variants` with the highest weighted impact in `docnum`."""

    def compute_impact(variant: Variant) -> float:
        postings = variant.postings[segment_ord]
        return variant.kind.value * postings[1][postings[0] == docnum].sum() if postings else 0.0

    return max(variants, key=compute_impact)


def compute_best_impacts(
    reader: IndexReader, segment_ord: int, variants: Iterable[Variant]
) -> Array:
    """Return each docnum's highest weighted impact among `variants`, or 0 if it is deleted."""
    segment = reader.segments[segment_ord]
    best = np.zeros(segment.max_doc, np.float32)
    for variant in variants:
        if postings := variant.postings[segment_ord]:
            docnums, impacts = postings
            np.maximum.at(best, docnums, impacts * np.float32(variant.kind.value))
    return best * segment.live_docs if segment.info.deleted else best
