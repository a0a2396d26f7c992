"""The settings, mapping and `_meta` of an OpenSearch index.

Text arrives analyzed, so OpenSearch only splits it at spaces. Each stemmer has its own term
fields, as each local segment has one stemmer.
"""

from typing import Any

import msgspec

from index_store.analysis import ANALYSIS_VERSION
from index_store.store.index_config import IndexSettings

SCHEMA_VERSION = 1
META_KEY = "sitesift"
MAX_RESULT_WINDOW = 10_000
IMPACT_SCALE = 1000
"""An impact's excess over the minimum is multiplied by this and indexed as a term frequency."""
STACK_SEPARATOR = "/"
"""Follows each of the terms that share a position."""
SUBWORD_MARK = "^"
"""Precedes the term of a camelCase part in a positional field."""
POSITIONAL_FIELDS = ("title", "text", "labels")
"""`text` has the other fields that a phrase may match, and `labels` has the rest."""

_MAX_TOKEN_LENGTH = 16_384


class IndexMeta(msgspec.Struct, frozen=True):
    """The value of `_meta[META_KEY]`."""

    schema_version: int
    analysis_version: int
    settings: IndexSettings


def get_term_field(stemmer: str, name: str) -> str:
    """Return the path of "impacts", "forms" or one of POSITIONAL_FIELDS for `stemmer`."""
    return f"terms.{stemmer}.{name}"


def build_meta(settings: IndexSettings) -> dict[str, Any]:
    """Return the `_meta` of the mapping. Searches read synonyms, boosts and pins from it."""
    meta = IndexMeta(SCHEMA_VERSION, ANALYSIS_VERSION, msgspec.structs.replace(settings, model=""))
    return {META_KEY: msgspec.json.encode(meta).decode()}


def parse_meta(mappings: dict[str, Any]) -> IndexMeta | None:
    """Return what `build_meta` recorded in `mappings`, or None if sitesift did not create it."""
    try:
        return msgspec.json.decode(mappings["_meta"][META_KEY], type=IndexMeta)
    except KeyError, TypeError, msgspec.DecodeError:
        return None


def is_current_version(meta: IndexMeta) -> bool:
    return (meta.schema_version, meta.analysis_version) == (SCHEMA_VERSION, ANALYSIS_VERSION)


def build_index_body(settings: IndexSettings) -> dict[str, Any]:
    """Return the body of a create-index request. It sets no shard or replica count."""
    return {"settings": _build_index_settings(), "mappings": _build_mappings(settings)}


def _build_index_settings() -> dict[str, Any]:
    def make_similarity(source: str) -> dict[str, Any]:
        return {"type": "scripted", "script": {"source": source}}

    return {
        "analysis": {
            "tokenizer": {"spaces": {"type": "whitespace", "max_token_length": _MAX_TOKEN_LENGTH}},
            "filter": {
                "unstack": {
                    "type": "pattern_capture",
                    "preserve_original": False,
                    "patterns": [rf"\G([^{STACK_SEPARATOR}]++){STACK_SEPARATOR}"],
                }
            },
            "analyzer": {
                "positions": {"tokenizer": "spaces", "filter": ["unstack"]},
                "impacts": {"tokenizer": "spaces", "filter": ["delimited_term_freq"]},
            },
        },
        # The query's boost carries the idf of the whole index, so scores do not depend on shards.
        "similarity": {
            "impact": make_similarity(f"return query.boost * doc.freq / {IMPACT_SCALE}.0;"),
            "proximity": make_similarity("return query.boost * doc.freq / (doc.freq + 1.8);"),
        },
    }


def _build_mappings(settings: IndexSettings) -> dict[str, Any]:
    text = {"type": "text", "norms": False}
    term_fields = {
        "impacts": text | {"analyzer": "impacts", "similarity": "impact", "index_options": "freqs"},
        "forms": {"type": "keyword"},
    } | dict.fromkeys(
        POSITIONAL_FIELDS, text | {"analyzer": "positions", "similarity": "proximity"}
    )
    keyword, number = {"type": "keyword"}, {"type": "long"}
    return {
        "_meta": build_meta(settings),
        "_source": {"excludes": ["terms", "keywords", "main_content"]},
        "dynamic": False,
        "date_detection": False,
        "dynamic_templates": [
            {name: {"path_match": get_term_field("*", name), "mapping": mapping}}
            for name, mapping in term_fields.items()
        ],
        "properties": {
            "source": keyword,
            "content_hash": keyword | {"index": False},
            # Only pages have `stemmer`, and every search requires it.
            **dict.fromkeys(("stemmer", "url", "site", "lang", "type"), keyword),
            **dict.fromkeys(("keywords", "aliases"), keyword | {"doc_values": False}),
            **dict.fromkeys(("id", "group", "date"), number),
            **dict.fromkeys(("page_id", "preference"), number | {"index": False}),
            "is_grouped": {"type": "boolean"},
            "prior": {"type": "float", "index": False},
            "terms": {"type": "object", "dynamic": True},
            # Not in `_source`, all of which OpenSearch parses for each hit.
            "main_content": {"type": "text", "index": False, "store": True},
            "page": {"type": "object", "enabled": False},
        },
    }
