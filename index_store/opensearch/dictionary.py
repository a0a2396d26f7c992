"""The Dictionary of the pages of one stemmer in OpenSearch."""

from collections.abc import Iterator, Sequence

lazy from rapidfuzz.distance import OSA

from index_store.analysis.stemming import get_analyzer
from index_store.opensearch import dsl
from index_store.opensearch.dsl import Json
from index_store.opensearch.lookups import LookupCache
from index_store.opensearch.schema import POSITIONAL_FIELDS, get_term_field

_SAMPLE_SIZE = 2000
"""Surface forms are listed from this many matching pages of each shard."""
_MAX_LISTED_FORMS = 200
_MAX_PHRASE_COUNT = 10_000


class RemoteDictionary:
    """Its methods must be called within `LookupCache.resolve`."""

    def __init__(self, lookups: LookupCache, stemmer: str, page_count: int) -> None:
        self._lookups = lookups
        self.analyzer, self.num_docs = get_analyzer(stemmer), page_count
        self.page_filter = dsl.match_term("stemmer", stemmer)
        self.impacts_field, self.forms_field = map(self.get_field, ("impacts", "forms"))

    def get_field(self, name: str) -> str:
        return get_term_field(self.analyzer.name, name)

    def find_term(self, form: str) -> str:
        """Return the term to search for `form`, which no page may have."""
        term = self.analyzer.get_term(form).decode()
        if (unaccented := self.analyzer.get_unaccented_form(form)) and not self._count_term(term):
            return self.analyzer.get_term(unaccented).decode()
        return term

    def find_term_ord(self, form: str) -> int:
        term = self.find_term(form)
        return int.from_bytes(term.encode(), "little") if self._count_term(term) else -1

    def get_doc_freq(self, term_ord: int) -> int:
        term = term_ord.to_bytes((term_ord.bit_length() + 7) // 8, "little")
        return self._count_term(term.decode())

    def _count_term(self, term: str) -> int:
        return self._lookups.count(dsl.match_term(self.impacts_field, term))

    def has_form(self, form: str) -> bool:
        return self._lookups.count(dsl.match_term(self.forms_field, form), 1) > 0

    def has_form_prefix(self, prefix: str) -> bool:
        return self._lookups.count(dsl.match_prefix(self.forms_field, prefix), 1) > 0

    def has_form_count(self, min_count: int) -> bool:
        body = {
            "size": 0,
            "query": self.page_filter,
            "terminate_after": _SAMPLE_SIZE,
            "aggs": {"forms": {"cardinality": {"field": self.forms_field}}},
        }
        count = self._lookups.look_up(body, lambda r: int(r["aggregations"]["forms"]["value"]), 0)
        return count >= min_count

    def has_phrase(self, forms: Sequence[str]) -> bool:
        return self.count_phrase(forms) > 0

    def count_phrase(self, forms: Sequence[str]) -> int:
        if len(forms) == 1:
            return self._count_term(self.find_term(forms[0]))
        return self._lookups.count(self.match_phrase(forms, POSITIONAL_FIELDS), _MAX_PHRASE_COUNT)

    def match_phrase(self, forms: Sequence[str], names: Sequence[str]) -> Json:
        terms = list(map(self.find_term, forms))
        return dsl.match_any([dsl.match_phrase(self.get_field(name), terms) for name in names])

    def list_forms_with_prefix(self, prefix: str, limit: int = _MAX_LISTED_FORMS) -> list[str]:
        """The most frequent come first."""
        return list(self._count_forms_with_prefix(prefix))[:limit]

    def _count_forms_with_prefix(self, prefix: str) -> dict[str, int]:
        query = dsl.match_prefix(self.forms_field, prefix)
        return self._count_forms(query, f"{dsl.escape_regexp(prefix)}.*")

    def list_forms_containing(self, part: str, limit: int) -> list[str]:
        pattern = f".*{dsl.escape_regexp(part)}.*"
        return list(self._count_forms({"regexp": {self.forms_field: pattern}}, pattern))[:limit]

    def _count_forms(self, query: Json, pattern: str) -> dict[str, int]:
        def parse_counts(response: Json) -> dict[str, int]:
            return {b["key"]: b["doc_count"] for b in response["aggregations"]["forms"]["buckets"]}

        terms = {"field": self.forms_field, "include": pattern, "size": _MAX_LISTED_FORMS}
        body = {"size": 0, "query": query, "terminate_after": _SAMPLE_SIZE}
        return self._lookups.look_up(body | {"aggs": {"forms": {"terms": terms}}}, parse_counts, {})

    def iter_similar_forms(self, form: str, max_edits: int) -> Iterator[tuple[str, int]]:
        def parse_forms(response: Json) -> list[str]:
            entries = (*entries for entries in response.get("suggest", {}).values())
            return [option["text"] for entry in entries for option in entry["options"]]

        options = {"field": self.forms_field, "size": 50, "min_word_length": 2}
        suggesters = {
            name: {"text": form, "term": options | {"max_edits": edits, "prefix_length": length}}
            for name, edits, length in (("same_initial", max_edits, 1), ("any_initial", 1, 0))
        }
        body = {"size": 0, "query": dsl.MATCH_NONE, "suggest": suggesters}
        for word in self._lookups.look_up(body, parse_forms, list[str]()):
            if self.find_term_ord(word) >= 0:  # the suggester also reads deleted pages
                yield word, OSA.distance(form, word)

    def iter_completions(self, prefix: str, limit: int) -> Iterator[tuple[str, int]]:
        counts = self._count_forms_with_prefix(prefix)
        forms: dict[str, str] = {}
        for form in sorted(counts, key=lambda form: (-counts[form], len(form))):
            forms.setdefault(self.find_term(form), form)
        for term, form in list(forms.items())[: limit * 2]:
            yield form, self._count_term(term)
