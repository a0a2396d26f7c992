"""The document properties of Office Open XML and OpenDocument files, which share Dublin Core."""

from typing import TypedDict
from zipfile import ZipFile

from crawler.extract.archive import Element, parse_optional_member
from crawler.extract.dates import parse_first_date
from crawler.extract.titles import clean_title


class Properties(TypedDict):
    """Keyword arguments for `parse_converted`."""

    title: str
    description: str
    keywords: str
    language: str
    date: float | None


def read_properties(archive: ZipFile) -> Properties:
    """The format libraries are not used, as they make up a title and a date if there is none."""
    root = _parse_properties_member(archive)
    keywords = root.iter("{*}keywords", "{*}keyword")
    return Properties(
        title=clean_title(root.findtext(".//{*}title", "")),
        description=root.findtext(".//{*}subject", ""),
        keywords=" ".join(element.text or "" for element in keywords),
        language=root.findtext(".//{*}language", ""),
        date=parse_first_date(root.findtext(f".//{{*}}{tag}", "") for tag in ("modified", "date")),
    )


def _parse_properties_member(archive: ZipFile) -> Element:
    name = "meta.xml"
    for relationship in parse_optional_member(archive, "_rels/.rels"):
        if relationship.get("Type", "").endswith("/core-properties"):
            name = relationship.get("Target", "").lstrip("/")
    return parse_optional_member(archive, name)
