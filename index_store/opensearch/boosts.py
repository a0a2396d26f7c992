"""Translating the URL globs of `--boost` to OpenSearch filters."""

import re

from index_store.opensearch.dsl import Json, escape_regexp
from index_store.urls import quote_glob

_GLOB_TOKEN = re.compile(r"(\*+)|\[(!?+)(\]?+[^\]]*)\]|.", re.DOTALL)


def match_url_glob(glob: str) -> Json:
    """Match the URLs that `compile_globs` does: whole, without the scheme, or by a path suffix."""
    pattern = _GLOB_TOKEN.sub(_translate_token, quote_glob(glob))
    path_pattern = pattern if glob.startswith("/") else f"(/.*)?/{pattern}"
    return {"regexp": {"url": f"([^/]*//)?{pattern}|[^/]*//[^/]*{path_pattern}"}}


def _translate_token(token: re.Match[str]) -> str:
    if token[1]:
        return ".*"
    if token[3]:
        members = re.sub(
            r"(.)-(.)|.",
            lambda m: "-".join(map(escape_regexp, m.groups())) if m[1] else escape_regexp(m[0]),
            token[3],
        )
        return f"[{'^' * len(token[2])}{members}]"
    return escape_regexp(token[0])
