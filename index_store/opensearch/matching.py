"""Translating a query tree to an OpenSearch filter that matches what `Matcher` does."""

from collections.abc import Container, Sequence

from index_store.analysis.folding import fold_accents
from index_store.opensearch import dsl
from index_store.opensearch.dictionary import RemoteDictionary
from index_store.opensearch.dsl import Json
from index_store.opensearch.schema import POSITIONAL_FIELDS, SUBWORD_MARK
from index_store.search.dates import parse_filter_date
from index_store.search.matching import make_filter_term, split_site_filter
from index_store.search.query import (
    DATE_FILTERS,
    AndQuery,
    FilterQuery,
    NotQuery,
    PageIdsQuery,
    QueryNode,
    TextKind,
    TextQuery,
)
from index_store.search.terms import get_all_forms, get_primary_forms, get_trailing_prefix
from index_store.segments.fields import make_keyword_term

PHRASE_FIELDS = ("title", "text")


def match_keyword_term(term: bytes) -> Json:
    return dsl.match_term("keywords", term.decode(errors="replace"))


class FilterTranslator:
    """Translates for one stemmer. A PLAIN token matches only if it is in `scored_forms`."""

    def __init__(self, dictionary: RemoteDictionary, scored_forms: Container[str] = ()) -> None:
        self._dictionary, self._scored_forms = dictionary, scored_forms

    def translate_node(self, node: QueryNode, *, subwords: bool = True) -> Json:
        match node:
            case TextQuery():
                return self._translate_text(node, subwords)
            case FilterQuery():
                return _translate_filter(node)
            case PageIdsQuery():
                return dsl.match_terms("id", node.page_ids)
            case NotQuery():
                return dsl.negate_query(self.translate_node(node.operand, subwords=False))
        operands = [self.translate_node(operand, subwords=subwords) for operand in node.operands]
        return dsl.match_all_of(operands) if isinstance(node, AndQuery) else dsl.match_any(operands)

    def _translate_text(self, text: TextQuery, subwords: bool) -> Json:
        dictionary = self._dictionary
        if text.kind == TextKind.PREFIX:
            return self._translate_prefix(text, subwords)
        names = ("title",) if text.in_title else PHRASE_FIELDS
        forms = get_primary_forms(text.text)
        if text.kind == TextKind.PLAIN and not text.in_title:
            forms = [form for form in get_all_forms(text.text) if form in self._scored_forms]
        elif text.kind == TextKind.PHRASE or len(forms) > 1 or text.in_title:
            if text.kind == TextKind.PHRASE or not subwords or not forms:
                return dictionary.match_phrase(forms, names)
            return dsl.match_any([self._match_subword_phrase(forms, name) for name in names])
        terms = list(map(dictionary.find_term, forms))
        fields = map(dictionary.get_field, ("impacts",) if subwords else POSITIONAL_FIELDS)
        return dsl.match_any([dsl.match_terms(field, terms) for field in fields])

    def _match_subword_phrase(self, forms: Sequence[str], name: str) -> Json:
        field = self._dictionary.get_field(name)
        clauses = [
            {
                "span_or": {
                    "clauses": [{"span_term": {field: t}} for t in (term, SUBWORD_MARK + term)]
                }
            }
            for term in map(self._dictionary.find_term, forms)
        ]
        if len(clauses) == 1:
            return clauses[0]
        return {"span_near": {"clauses": clauses, "slop": 0, "in_order": True}}

    def _translate_prefix(self, text: TextQuery, subwords: bool) -> Json:
        dictionary, prefix = self._dictionary, get_trailing_prefix(text.text)
        folded = fold_accents(prefix)
        # A stem may be shorter than the prefix, and an accented form may not start with it.
        terms = map(dictionary.find_term, dictionary.list_forms_with_prefix(prefix))
        other_terms = sorted({term for term in terms if not term.startswith(folded)})

        def match_fields(names: Sequence[str], marks: Sequence[str] = ("",)) -> Json:
            queries = []
            for field in map(dictionary.get_field, names):
                queries += [dsl.match_prefix(field, mark + folded) for mark in marks]
                if other_terms:
                    marked_terms = [mark + term for mark in marks for term in other_terms]
                    queries.append(dsl.match_terms(field, marked_terms))
            return dsl.match_any(queries)

        if not subwords:
            query = match_fields(POSITIONAL_FIELDS)
        else:  # the list of forms may be incomplete
            form_query = dsl.match_prefix(dictionary.forms_field, prefix)
            query = dsl.match_any([match_fields(["impacts"]), form_query])
        if text.in_title:
            return dsl.match_all_of([match_fields(["title"], ("", SUBWORD_MARK)), query])
        return query


def _translate_filter(node: FilterQuery) -> Json:
    if node.name in DATE_FILTERS:
        start = int(parse_filter_date(node.name, node.value))
        return {"range": {"date": {"gte" if node.name == "after" else "lt": start}}}
    if node.name == "site":
        host, path = split_site_filter(node)
        query = match_keyword_term(make_keyword_term("host", host))
        return dsl.match_all_of([query, _translate_filter(path)]) if path.value else query
    term = make_filter_term(node)
    if node.name == "path":
        return dsl.match_prefix("keywords", term.decode(errors="replace"))
    return match_keyword_term(term)
