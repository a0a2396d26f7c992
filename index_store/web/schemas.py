"""The JSON response schemas that `index_store.models` does not define."""

from msgspec import Struct


class Completions(Struct):
    query: str
    completions: list[str]


class Health(Struct):
    status: str
    pages: int


class ErrorResponse(Struct):
    error: str
