"""Converting a page to an OpenSearch document."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash

from index_store.analysis.stemming import get_analyzer, select_stemmer
from index_store.analysis.tokenizer import cache_by_chunk, count_positions, tokenize_chunk
from index_store.catalog.records import DocumentMetadata, StoredPage
from index_store.document import StoredText
from index_store.opensearch.schema import IMPACT_SCALE, STACK_SEPARATOR, SUBWORD_MARK
from index_store.segments.fields import (
    LINE_BREAK,
    POSITION_INCREMENT_GAP,
    TITLE_LIKE_FIELDS,
    Field,
    get_field_texts,
    get_keyword_value,
    make_anchor_field_texts,
    make_keyword_term,
)
from index_store.segments.impacts import compute_field_weights, compute_impacts, compute_min_impact
from index_store.segments.templates import apply_template, hash_lines
from index_store.store.index_config import IndexSettings
from index_store.store.manifest import SiteTemplate

_GAP = "~"
"""A token that no query has. It separates lines and fields, so that phrases can't span them."""
_POSITIONAL_SOURCES = {
    "title": (Field.TITLE,),
    "text": (Field.DESCRIPTION, Field.ALT, Field.BODY, Field.BOILERPLATE),
    "labels": (Field.HEADINGS, Field.ANCHORS, Field.URL, Field.EMPHASIS),
}
_FREQUENCY_SUFFIXES = [f"|{frequency} " for frequency in range(IMPACT_SCALE + 1)]


class SyncedPage(msgspec.Struct, kw_only=True):
    """Everything that a document is built from. It is picklable."""

    source: str
    page_id: int
    url: str
    text: StoredText
    """As the catalog stores it. `build_document` applies `template`."""
    template: SiteTemplate | None = None
    main_content: str | None = None
    metadata: DocumentMetadata
    depth: int | None = None
    anchor_text: bytes = b""
    """As `LinkGraph.get_anchor_text` returns it."""
    prior: float = 1.0
    """The page's static boost."""
    group_url: str = ""
    """The URL of the preferred page of its group of versions. Empty if it is in no group."""
    preference: int = 0
    alternates: Sequence[str] = ()
    """The URLs of the other versions, the preferred one first, and then of the duplicates."""
    aliases: Sequence[str] = ()
    """The URLs that resolve to this page: redirects and duplicates."""
    parents: Sequence[str] = ()
    parent_count: int = 0
    """May exceed the length of `parents`, if that is truncated."""
    children: Sequence[str] = ()
    top_words: Sequence[tuple[str, int]] = ()
    """As `IndexReader.get_top_words` returns them."""


class StoredFields(msgspec.Struct):
    """The `page` object of a document, which is stored but not indexed."""

    text: list[str]
    """The fields of a StoredText, without the template applied."""
    template: SiteTemplate | None
    metadata: DocumentMetadata
    depth: int | None
    alternates: Sequence[str]
    parents: Sequence[str]
    parent_count: int
    children: Sequence[str]
    top_words: Sequence[tuple[str, int]]


class _AnalyzedChunk(NamedTuple):
    positional_text: str
    position_count: int
    terms: tuple[str, ...]
    forms: tuple[str, ...]


def compute_url_id(url: str) -> int:
    """Return a page's id in results. It has 53 bits, so that JavaScript reads it exactly."""
    return xxhash.xxh3_64_intdigest(url.encode(errors="replace")) >> 11


def build_document(
    page: SyncedPage, settings: IndexSettings, average_lengths: Sequence[float]
) -> dict[str, Any]:
    """Return the document, in built-in types, without `source` and `content_hash`.

    `average_lengths` is the result of `compute_average_lengths` for the source's segments.
    """
    metadata = page.metadata
    stemmer = select_stemmer(metadata.language, settings.stemmer)
    text = apply_template(page.text, page.template)
    field_texts = get_field_texts(
        StoredPage(page.page_id, 0, page.url, metadata.language, metadata.content_type, text)
    )
    field_texts[Field.ANCHORS] = make_anchor_field_texts(page.anchor_text)[Field.ANCHORS]
    keywords = field_texts[Field.KEYWORD_TERMS].split(b" ")
    facets = {
        name: get_keyword_value(term)
        for name in ("site", "lang", "type")
        for prefix in [make_keyword_term(name, "")]
        for term in keywords[:4]
        if term.startswith(prefix)
    }
    keywords += [make_keyword_term("host", host) for host in _list_host_suffixes(facets["site"])]
    return facets | {
        "stemmer": stemmer,
        "url": page.url,
        "aliases": list(page.aliases),
        "id": compute_url_id(page.url),
        "page_id": page.page_id,
        "group": xxhash.xxh3_64_intdigest((page.group_url or page.url).encode()) >> 1,
        "is_grouped": bool(page.group_url),
        "preference": page.preference,
        "date": int(metadata.last_modified),
        "prior": page.prior,
        "keywords": [term.decode(errors="replace") for term in keywords],
        "terms": {stemmer: _build_term_fields(field_texts, stemmer, settings, average_lengths)},
        "main_content": page.main_content,
        "page": msgspec.to_builtins(_build_stored_fields(page)),
    }


def _list_host_suffixes(site: str) -> list[str]:
    """Return the values of `site:` that match `site`: its domains, with and without its port."""
    names = [name.split(".") for name in (site, site.rpartition(":")[0] or site)]
    return sorted({".".join(labels[start:]) for labels in names for start in range(len(labels))})


def _build_stored_fields(page: SyncedPage) -> StoredFields:
    template = page.template
    if template and template.line_hashes:
        line_hashes = template.line_hashes.intersection(hash_lines(page.text.text))
        template = SiteTemplate(line_hashes, template.title_parts)
    return StoredFields(
        [field.decode(errors="replace") for field in page.text],
        template,
        page.metadata,
        page.depth,
        page.alternates,
        page.parents,
        max(page.parent_count, len(page.parents)),
        page.children,
        page.top_words,
    )


@cache
def _make_chunk_analyzer(stemmer: str) -> Callable[[bytes], _AnalyzedChunk]:
    analyzer = get_analyzer(stemmer)

    @cache_by_chunk
    def analyze_chunk(chunk: bytes) -> _AnalyzedChunk:
        if chunk == LINE_BREAK:
            return _AnalyzedChunk(_GAP, POSITION_INCREMENT_GAP, (), ())
        tokens = analyzer.add_unaccented_tokens(tokenize_chunk(chunk.decode(errors="replace")))
        forms = tuple(token.surface_form for token in tokens)
        terms = tuple(analyzer.get_term(form).decode() for form in forms)
        stacks: list[list[str]] = [[] for _ in range(count_positions(tokens))]
        for token, term in zip(tokens, terms, strict=True):
            stacks[token.position].append(SUBWORD_MARK + term if token.is_subword else term)
        positional_text = " ".join(
            STACK_SEPARATOR.join([*stack, ""]) if len(stack) > 1 else stack[0] for stack in stacks
        )
        return _AnalyzedChunk(positional_text, len(stacks), terms, forms)

    return analyze_chunk


def _build_term_fields(
    field_texts: list[bytes],
    stemmer: str,
    settings: IndexSettings,
    average_lengths: Sequence[float],
) -> dict[str, Any]:
    analyze_chunk = _make_chunk_analyzer(stemmer)
    lengths = np.zeros(len(Field))
    positional_texts: dict[int, str] = {}
    term_counts: dict[int, Counter[str]] = {}
    forms: set[str] = set()
    for field, text in enumerate(field_texts[: Field.KEYWORD_TERMS]):
        if chunks := text.split():
            texts, counts, terms, chunk_forms = zip(*map(analyze_chunk, chunks), strict=True)
            positional_texts[field], lengths[field] = " ".join(texts), sum(counts)
            term_counts[field] = Counter(chain.from_iterable(terms))
            forms.update(chain.from_iterable(chunk_forms))

    weights = compute_field_weights(lengths, average_lengths, settings.weights).tolist()
    body_counts, body_weight = term_counts.pop(Field.BODY, Counter()), weights[Field.BODY]
    freqs = {term: count * body_weight for term, count in body_counts.items()}
    title_like_freqs = dict.fromkeys(freqs, 0.0)
    for field, counter in term_counts.items():
        weight, title_like_weight = weights[field], weights[field] * bool(TITLE_LIKE_FIELDS[field])
        for term, count in counter.items():
            freqs[term] = freqs.get(term, 0.0) + count * weight
            title_like_freqs[term] = title_like_freqs.get(term, 0.0) + count * title_like_weight
    impacts = compute_impacts(
        np.fromiter(freqs.values(), float),
        np.fromiter(title_like_freqs.values(), float),
        settings.weights,
    )
    impacts -= compute_min_impact(settings.weights)
    frequencies = np.maximum(impacts * IMPACT_SCALE + 0.5, 1).astype(int).tolist()
    suffixes = map(_FREQUENCY_SUFFIXES.__getitem__, frequencies)
    return {
        "impacts": "".join(chain.from_iterable(zip(freqs, suffixes, strict=True))),
        "forms": sorted(forms),
    } | {
        name: f" {_GAP} ".join([positional_texts[f] for f in fields if f in positional_texts])
        for name, fields in _POSITIONAL_SOURCES.items()
    }
