"""Executing one query in OpenSearch."""

from collections.abc import Callable, Sequence
from functools import partial

from index_store.opensearch import dsl
from index_store.opensearch.boosts import match_url_glob
from index_store.opensearch.dsl import Json
from index_store.opensearch.matching import PHRASE_FIELDS, FilterTranslator, match_keyword_term
from index_store.opensearch.pages import RemotePage, match_urls
from index_store.opensearch.reader import RemoteReader
from index_store.opensearch.scoring import Scorer
from index_store.search.literal import find_literal, has_operator_characters
from index_store.search.pins import list_pinned_urls
from index_store.search.query import ParsedQuery, QueryNode, TextQuery
from index_store.search.query_plan import QueryPlan
from index_store.search.retrievers import Explanation
from index_store.search.searcher import LITERAL_MATCH_BOOST
from index_store.search.terms import Term, get_primary_forms
from index_store.search.variants import Variant
from index_store.urls import compile_globs

_MAX_LITERAL_CANDIDATES = 50
_MAX_COMPARED_TERMS = 32


class RemoteExecution(QueryPlan[RemoteReader]):
    """It must be created within `LookupCache.resolve`. A page's address is its id and group."""

    def __init__(
        self,
        reader: RemoteReader,
        query_text: str,
        rank: str | None,
        filters: Sequence[QueryNode],
        *,
        partial: bool,
        excluded_page_id: int | None,
        fallback_texts: Sequence[TextQuery],
    ) -> None:
        super().__init__(reader, query_text, filters, partial, excluded_page_id, fallback_texts)
        self._scored_forms = {term.surface_form for term in self._terms}
        if self.pinned_pages:
            condition = self._translate_node(self._build_pin_condition())
            self.pinned_pages = [
                page
                for page in self.pinned_pages
                if reader.lookups.count(dsl.filter_query(condition, dsl.match_term("id", page[0])))
            ]
        has_operators = has_operator_characters(self._query_text)
        self._literal_page_ids = self._find_literal_pages(self._query_text) if has_operators else []
        scorer = Scorer(reader, self._query.texts, self._text_terms, self._variants)
        self._clauses, queries, scoring_queries = {}, [], []
        self.term_queries: list[Json] = []
        """Named queries, which show how many of the query's terms a page has."""
        for dictionary_ord, dictionary in enumerate(reader.dictionaries):
            translate = FilterTranslator(dictionary, self._scored_forms).translate_node
            condition_node = self._query.condition
            required = [
                dictionary.page_filter,
                translate(condition_node)
                if condition_node
                else scorer.match_scored_pages(dictionary_ord),
                *map(translate, filters),
            ]
            clauses = self._clauses[dictionary.analyzer.name] = scorer.list_clauses(dictionary_ord)
            optional = [clause.query for clause in clauses]
            queries.append({"bool": {"filter": required, "should": optional}})
            scoring_queries.append({"bool": {"filter": required[0], "should": optional}})
            self.term_queries += [
                {"term": {dictionary.impacts_field: {"value": term, "boost": 0, "_name": term}}}
                for term in map(dictionary.find_term, sorted(self._scored_forms))
            ][:_MAX_COMPARED_TERMS]
        self.query = self._apply_multipliers(dsl.match_any(queries))
        self.scoring_query = self._apply_multipliers(dsl.match_any(scoring_queries))
        """Scores as `query` does, but matches every page."""

    @property
    def text_terms(self) -> list[list[Term]]:
        return self._text_terms

    @property
    def variants(self) -> list[Variant]:
        return self._variants

    def _apply_multipliers(self, query: Json) -> Json:
        functions: list[Json] = [{"field_value_factor": {"field": "prior", "missing": 1}}]
        functions += [
            {"filter": match_url_glob(glob), "weight": factor}
            for glob, factor in self.reader.settings.boosts
        ]
        if self._literal_page_ids:
            is_literal = dsl.match_terms("id", self._literal_page_ids)
            functions.append({"filter": is_literal, "weight": LITERAL_MATCH_BOOST})
        return {"function_score": {"query": query, "functions": functions}}

    def _translate_node(self, node: QueryNode) -> Json:
        return dsl.match_any(
            [
                dsl.match_all_of([d.page_filter, FilterTranslator(d).translate_node(node)])
                for d in self.reader.dictionaries
            ]
        )

    def _has_matches(self, query: ParsedQuery) -> bool:
        condition = query.condition
        return not condition or self.reader.lookups.count(self._translate_node(condition), 1) > 0

    def _has_keyword_term(self, term: bytes) -> bool:
        return self.reader.lookups.count(match_keyword_term(term), 1) > 0

    def _has_literal_match(self, text: str) -> bool:
        return bool(self._find_literal_pages(text))

    def _find_literal_pages(self, text: str) -> list[int]:
        """Return the ids of the pages that contain `text`, of those with its phrase most often."""
        if not (forms := get_primary_forms(text)):
            return []
        phrases = [d.match_phrase(forms, PHRASE_FIELDS) for d in self.reader.dictionaries]
        body = {
            "query": dsl.match_any(phrases),
            "size": _MAX_LITERAL_CANDIDATES,
            "track_total_hits": False,
            "_source": ["id", "page.text"],
        }
        parse: Callable[[Json], list[int]] = partial(_select_literal_matches, text)
        return self.reader.lookups.look_up(body, parse, [], text)

    def find_literal_offset(self, page: RemotePage) -> int | None:
        if page.id not in self._literal_page_ids:
            return None
        return find_literal(self._query_text, page.indexed_text.text)

    def _find_pinned_pages(self) -> list[tuple[int, int]]:
        def parse_addresses(response: Json) -> list[tuple[int, int]]:
            return [(h["_source"]["id"], h["_source"]["group"]) for h in response["hits"]["hits"]]

        pages: list[tuple[int, int]] = []
        for url in list_pinned_urls(self.reader.settings, self._query):
            body = {"query": match_urls([url]), "size": 1, "_source": ["id", "group"]}
            pages += self.reader.lookups.look_up(body, parse_addresses, [])
        return list(dict.fromkeys(pages))

    def _list_extra_page_ids(self) -> list[int]:
        return [page_id for page_id, _ in self.pinned_pages]

    def explain(self, page: RemotePage, score: float, is_pinned: bool) -> Explanation:
        clauses = self._clauses.get(page.stemmer, [])
        is_page = dsl.match_term("_id", page.document_id)
        responses = self.reader.search(
            [{"query": dsl.filter_query(c.query, is_page), "_source": False} for c in clauses]
        )
        lines = [
            (clause.signal, clause.words, hit["_score"])
            for clause, response in zip(clauses, responses, strict=True)
            for hit in response["hits"]["hits"]
        ]
        lines.append(("pagerank", "", sum(line[2] for line in lines) * (page.source["prior"] - 1)))
        if page.id in self._literal_page_ids:
            lines.append(("as typed", "", sum(v for *_, v in lines) * (LITERAL_MATCH_BOOST - 1)))
        for glob, factor in self.reader.settings.boosts:
            if compile_globs([glob])(page.url):
                gain = sum(line[2] for line in lines) * (factor - 1)
                lines.append(("boost", f"{glob} × {factor:g}", gain))
        remainder = score - sum(line[2] for line in lines)
        if is_pinned or remainder > score * 1e-4:
            lines.append(("pin" if is_pinned else "best version", "", remainder))
        return lines


def _select_literal_matches(text: str, response: Json) -> list[int]:
    sources = [hit["_source"] for hit in response["hits"]["hits"]]
    return [
        source["id"]
        for source in sources
        # The title, the main text and the boilerplate.
        if find_literal(text, "\n".join(source["page"]["text"][:3]).encode()) is not None
    ]
