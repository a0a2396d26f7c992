"""The analysis and ranking settings that are stored with an index."""

from collections.abc import Mapping

import msgspec

from index_store.analysis.stop_words import ENGLISH_STOP_WORDS
from index_store.errors import UsageError, suggest
lazy from index_store.analysis.stemming import STEMMERS

MAX_WEIGHT = 1000
MAX_BOOST = 1000
MAX_BOOST_COUNT = 100
MAX_SYNONYM_WORDS = 12

type SynonymRule = tuple[tuple[str, ...], tuple[str, ...]]
"""Phrases of a query, and the phrases that they also find. With none, they find each other."""


def is_valid_boost(glob: str, factor: float) -> bool:
    return bool(glob) and 1 / MAX_BOOST <= factor <= MAX_BOOST


class Weights(msgspec.Struct, frozen=True):
    """The weight of one occurrence in each field, and of each other ranking signal."""

    title: float = 3.0
    headings: float = 2.0
    anchors: float = 2.0
    url: float = 1.5
    description: float = 1.0
    emphasis: float = 0.5
    alt: float = 0.5
    body: float = 1.0
    boilerplate: float = 0.2
    naming: float = 0.5
    proximity: float = 0.12
    exact_form: float = 0.35
    exact_title: float = 1.0
    pagerank: float = 0.1

    def apply_overrides(self, changes: Mapping[str, float]) -> Weights:
        for name, value in changes.items():
            if name not in self.__struct_fields__:
                raise UsageError(
                    f"There is no weight {name!r}. {suggest(name, list(self.__struct_fields__))}"
                )
            if not 0 <= value <= MAX_WEIGHT:
                raise UsageError(
                    f"The weight {name} is {value}. Give a number from 0 to {MAX_WEIGHT}."
                )
        return msgspec.structs.replace(self, **changes)


class IndexSettings(msgspec.Struct, frozen=True):
    stemmer: str = "english"
    """For pages in English and pages that declare no language."""
    stop_words: tuple[str, ...] = ENGLISH_STOP_WORDS
    weights: Weights = msgspec.field(default_factory=Weights)
    synonyms: tuple[SynonymRule, ...] = ()
    boosts: tuple[tuple[str, float], ...] = ()
    """URL globs, each with its factor."""
    pins: dict[str, tuple[str, ...]] = {}
    """The URLs to put first, by a query's normalized words."""

    model: str = ""
    """Identifies the embedding model that the index holds. Without one it has no vectors."""

    @property
    def index_time_settings(self) -> tuple[object, ...]:
        """Those whose change requires a rebuild. The others apply to queries."""
        return self.stemmer, self.stop_words, self.weights, self.model

    def is_valid(self) -> bool:
        weights = msgspec.structs.astuple(self.weights)
        return (
            self.stemmer in STEMMERS
            and all(0 <= weight <= MAX_WEIGHT for weight in weights)
            and len(self.boosts) <= MAX_BOOST_COUNT
            and all(is_valid_boost(glob, factor) for glob, factor in self.boosts)
        )

    def apply_overrides(
        self,
        stemmer: str | None = None,
        stop_words: list[str] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> IndexSettings:
        if stemmer is not None and stemmer not in STEMMERS:
            raise UsageError(f"There is no stemmer {stemmer!r}. {suggest(stemmer, STEMMERS)}")
        return msgspec.structs.replace(
            self,
            stemmer=stemmer or self.stemmer,
            stop_words=self.stop_words if stop_words is None else tuple(sorted(set(stop_words))),
            weights=self.weights.apply_overrides(weights or {}),
        )
