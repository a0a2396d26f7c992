"""Value parsers shared by the CLI and the web server."""


def parse_bounded_int(text: str, minimum: int, maximum: int) -> int | None:
    """Return the value of `text` if it is ASCII digits from `minimum` to `maximum`, or None."""
    digits = text.lstrip("0") or "0"
    # Check the length first: int() raises for more than 4,300 digits.
    if not (text.isascii() and text.isdigit()) or len(digits) > len(str(maximum)):
        return None
    return int(digits) if minimum <= int(digits) <= maximum else None
