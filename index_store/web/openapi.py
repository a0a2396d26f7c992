"""The OpenAPI document, generated from the endpoint table."""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from index_store.search.query import MAX_QUERY_LENGTH
from index_store.search.searcher import SORTS
from index_store.version import VERSION
from index_store.web.json_api import MAX_LIMIT, Endpoint
from index_store.web.parameters import MAX_WITHIN
from index_store.web.schemas import ErrorResponse

# Generated clients depend on the released schema names, which differ from these class names.
_SCHEMA_NAMES = {
    **{f"{name}Json": name for name in ("Section", "Contribution", "Hit", "Results")},
    "PageInfo": "Page",
    "CrawlInfo": "Crawl",
    "UrlDiagnosis": "Explanation",
    "IndexStatus": "Status",
    "ErrorResponse": "Problem",
}
_TEXT = {"type": "string", "maxLength": MAX_QUERY_LENGTH}
_COUNT = {"type": "integer", "minimum": 0}
_FLAG = {"type": "boolean"}
_PARAMETERS: dict[str, tuple[object, str]] = {
    "q": (_TEXT, "The query."),
    "limit": (_COUNT | {"maximum": MAX_LIMIT}, "The maximum number of items."),
    "offset": (_COUNT, "The number of items to skip."),
    "sort": ({"type": "string", "enum": SORTS}, "By score (the default), or newest first."),
    "full": (_FLAG, "Add each hit's date, size, stems and links."),
    "explain": (_FLAG, "Add the components of each score."),
    "site": (_TEXT, "Only pages on this host or domain."),
    "path": (_TEXT, "Only pages whose path has this prefix."),
    "lang": (_TEXT, "Only pages in this language."),
    "type": (_TEXT, "Only pages of this type, such as pdf."),
    "within": (
        {"type": "array", "items": _TEXT, "maxItems": MAX_WITHIN},
        "Only pages that match these queries too.",
    ),
    "all_of": (
        _TEXT,
        'Searches that hits must all match, as JSON: [{"query": "a", "path": "/b"}].',
    ),
    "any_of": (_TEXT, "Searches of which hits must match one, in the same form."),
    "partial": (_FLAG, "Match the last word as a prefix too."),
    "log": (_FLAG, "Whether to record the search in the query log, if the server has one."),
    "url": (_TEXT, "A page's URL."),
    "id": (_COUNT, "A page's id, in place of its URL."),
    "prefix": (_TEXT, "Only stems with this prefix."),
}


def build_document(
    endpoints: Sequence[Endpoint], server: str, ranks: Sequence[str]
) -> dict[str, Any]:
    """`ranks` are the rankings that the index supports, the default first."""
    rank = {"type": "string", "enum": ranks}, f"The ranking. The default is {ranks[0]}."
    parameters = _PARAMETERS | {"rank": rank}
    (error_schema, *schemas), components = msgspec.json.schema_components(
        [ErrorResponse, *(endpoint.response_type for endpoint in endpoints)],
        ref_template="#/components/schemas/{name}",
    )
    paths = {
        endpoint.path: {
            "get": {
                "operationId": endpoint.path.rpartition("/")[2],
                "summary": endpoint.summary,
                "parameters": [
                    _describe_parameter(name, parameters) for name in endpoint.parameters.split()
                ],
                "responses": {
                    "200": _describe_response("Success.", schema),
                    "default": _describe_response("Error.", error_schema),
                },
            }
        }
        for endpoint, schema in zip(endpoints, schemas, strict=True)
    }
    document = {
        "openapi": "3.1.0",
        "info": {"title": "sitesift", "version": VERSION},
        "servers": [{"url": server}],
        "paths": paths,
        "components": {"schemas": components},
    }
    return _apply_schema_names(document)


def _apply_schema_names(document: dict[str, Any]) -> dict[str, Any]:
    """Replace class names with _SCHEMA_NAMES, in component keys, titles and references."""
    class_names = re.compile(rf'(?<=["/])(?:{"|".join(_SCHEMA_NAMES)})(?=")')
    sections = {key: document[key] for key in ("paths", "components")}
    text = class_names.sub(lambda match: _SCHEMA_NAMES[match[0]], json.dumps(sections))
    return {**document, **json.loads(text)}


def _describe_parameter(spec: str, parameters: dict[str, tuple[object, str]]) -> dict[str, Any]:
    name = spec.removesuffix("!")
    schema, description = parameters[name]
    return {
        "name": name,
        "in": "query",
        "required": name != spec,
        "description": description,
        "schema": schema,
    }


def _describe_response(description: str, schema: object) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
