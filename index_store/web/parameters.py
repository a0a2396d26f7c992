"""Validated access to a request's query parameters."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

import msgspec
from starlette.requests import Request

from index_store.api import Search, get_default_limit
from index_store.errors import UsageError
from index_store.search.combination import MAX_COMBINED_SEARCHES
from index_store.search.query import FILTERS, MAX_QUERY_LENGTH
from index_store.search.searcher import RANKS, SORTS
from index_store.utils.parsing import parse_bounded_int

MAX_NUMBER = 10**12
MAX_WITHIN = 8
_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True}
_BOOLEANS |= {"0": False, "false": False, "no": False, "off": False, "": False}


class Parameters:
    """An empty parameter is treated as absent, since forms submit empty fields."""

    def __init__(self, request: Request) -> None:
        self._query_params = request.query_params

    def __contains__(self, name: str) -> bool:
        return name in self._query_params

    def get_text(self, name: str) -> str:
        value = self._query_params.get(name, "")
        if len(value) > MAX_QUERY_LENGTH:
            raise UsageError(f"`{name}` is over {MAX_QUERY_LENGTH:,} characters long. Shorten it.")
        return value

    def get_required(self, name: str) -> str:
        if name not in self:
            raise UsageError(f"The parameter `{name}` is missing.")
        return self.get_text(name)

    def get_list(self, name: str, maximum: int) -> list[str]:
        values = list(dict.fromkeys(filter(None, self._query_params.getlist(name))))
        if len(values) > maximum:
            raise UsageError(f"`{name}` is given {len(values)} times, and the limit is {maximum}.")
        return values

    def get_int(
        self, name: str, default: int = 0, minimum: int = 0, maximum: int = MAX_NUMBER
    ) -> int:
        value = self.get_text(name)
        if not value:
            return default
        if (result := parse_bounded_int(value, minimum, maximum)) is None:
            expected_range = (
                f"{minimum} or more" if maximum == MAX_NUMBER else f"from {minimum} to {maximum}"
            )
            raise UsageError(
                f"`{name}` must be a whole number, {expected_range}, and not {value[:40]!r}."
            )
        return result

    def get_choice(self, name: str, choices: Sequence[str]) -> str:
        """Return the value of `name`, which must be in `choices`. The first is the default."""
        value = self.get_text(name) or choices[0]
        if value not in choices:
            raise UsageError(f"`{name}` must be {' or '.join(choices)}, and not {value[:40]!r}.")
        return value

    def get_bool(self, name: str) -> bool:
        value = self.get_text(name).lower()
        if value not in _BOOLEANS:
            raise UsageError(f"`{name}` must be true or false, and not {value[:40]!r}.")
        return _BOOLEANS[value]

    def get_page_reference(self) -> str | int:
        if not (self.get_text("url") or self.get_text("id")):
            raise UsageError("Name a page with the parameter `url` or `id`.")
        return self.get_text("url") or self.get_int("id")

    def get_paging(self, maximum: int) -> tuple[int, int, str | None]:
        """Return the limit, offset and ranking."""
        rank = self.get_choice("rank", RANKS) if self.get_text("rank") else None
        return (
            self.get_int("limit", get_default_limit(rank), maximum=maximum),
            self.get_int("offset"),
            rank,
        )

    def get_sort(self) -> str:
        return self.get_choice("sort", SORTS)

    def get_filters(self) -> dict[str, Any]:
        """Return the filter keyword arguments for `Index.search`."""
        within = self.get_list("within", MAX_WITHIN)
        if sum(map(len, within)) > MAX_QUERY_LENGTH:
            raise UsageError(f"`within` is over {MAX_QUERY_LENGTH:,} characters long. Shorten it.")
        return {
            "within": [*within, *self.get_searches("all_of")],
            "any_of": self.get_searches("any_of"),
            **{name: self.get_text(name) for name in FILTERS},
        }

    def get_searches(self, name: str) -> list[Search]:
        """Return the saved searches in `name`, which is a JSON array of `Search` objects."""
        if not (text := self.get_text(name)):
            return []
        try:
            searches = msgspec.json.decode(text, type=list[Search])
        except msgspec.DecodeError as error:
            raise UsageError(f"`{name}` must be a JSON array of searches: {error}.") from None
        nested = list(searches)
        for search in nested:  # iterative, as the nesting depth is not yet validated
            nested += [
                each for each in (*search.within, *search.any_of) if isinstance(each, Search)
            ]
        if len(nested) > MAX_COMBINED_SEARCHES:
            raise UsageError(
                f"`{name}` has {len(nested)} searches, and the limit is {MAX_COMBINED_SEARCHES}."
            )
        return searches

    def build_query_string(self, **changes: object) -> str:
        """Return the query string with `changes` applied. An empty value removes a parameter."""
        pairs = {name: self._query_params.getlist(name) for name in self._query_params} | changes
        pairs.pop("log", None)  # it applies to one request only
        non_empty = {name: value for name, value in pairs.items() if value and value != [""]}
        return "?" + urlencode(non_empty, doseq=True)
