"""Reading user-supplied text files: lists, settings and cookies."""

import os
import re
from pathlib import Path

lazy from w3lib.encoding import html_to_unicode

from index_store.errors import UsageError
lazy from index_store.analysis.tokenizer import tokenize_text

MAX_BYTES = 256 * 2**20
_BINARY_SIGNATURES = (b"{\\rtf", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-", b"\x1f\x8b")


def read_text(path: str | Path, description: str) -> str:
    """Return the text of `path` with LF line endings and no BOMs. Errors cite `description`."""
    try:
        # Path.expanduser raises for an unknown user.
        with Path(os.path.expanduser(path)).open("rb") as file:  # noqa: PTH111
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"Can't read {description} {path}: {error.strerror}. Check the path."
        ) from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES >> 20} MB, too large for {description}.")
    if content.startswith(_BINARY_SIGNATURES):
        raise UsageError(f"{path} is a document or an archive. Save {description} as plain text.")
    text = re.sub("\r\n?", "\n", html_to_unicode("text/plain; charset=utf-8", content)[1])
    if invalid := re.search("[\0\ufffd]", text):
        line = text.count("\n", 0, invalid.start()) + 1
        raise UsageError(f"{path} is not UTF-8 text, at line {line}. Save {description} as UTF-8.")
    # Concatenated files keep one BOM each, and Windows's `copy` appends a Ctrl-Z.
    return re.sub("(?m)^\ufeff+", "", text).removesuffix("\x1a")


def read_stop_words(path: str | Path) -> list[str]:
    """Read words separated by whitespace or commas.

    `|` or `#` (except in `c#`) starts a comment.
    """
    text = re.sub(r"(?:\||(?<!\b[A-Za-z])#).*", "", read_text(path, "the stop word list"))
    return [token.surface_form for token in tokenize_text(text) if token.is_primary]


def parse_weights(pairs: list[str]) -> dict[str, float]:
    """Parse `name=number` strings."""
    weights = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        try:
            weights[name.strip()] = float(value)
        except ValueError:
            raise UsageError(f"{pair!r} is not a weight. Write it like title=5.") from None
    return weights
