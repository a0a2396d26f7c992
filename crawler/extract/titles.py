"""Detects the titles that authoring tools write into a file's metadata by default."""

import re

_PLACEHOLDER_TITLE = re.compile(
    r"""\W*
    | \(?(?:untitled(?:\ (?:document|presentation|spreadsheet))?|no\ title|unknown(?:\ title)?
        |unspecified|anonymous|unbenannt|sans\ titre|sin\ título|无标题|無題
        |(?:word\ )?do[ck]ument|powerpoint[ -]pr[eä]sentation)\)?[ -]?\d*
    | (?:slide|book|presentation|layout)\ ?1
    | microsoft\ (?:office\ )?(?:word|powerpoint|excel)\ -\ .*
    | .*\.(?:docx?|xlsx?|pptx?|od[tsp]|rtf|dvi|indd|qx[dp]|tmp)
    | \S*\.(?:pdf|tex|e?ps)""",
    re.IGNORECASE | re.VERBOSE,
)


def clean_title(title: str) -> str:
    """Return `title` with its whitespace collapsed, or "" if it is a placeholder."""
    title = " ".join(title.split())
    return "" if _PLACEHOLDER_TITLE.fullmatch(title) else title
