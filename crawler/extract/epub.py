"""EPUB. Its chapters are joined in reading order, and their headings are sections."""

import posixpath
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree, html

from crawler.extract import archive, conversion
from crawler.extract.page import Page, RawContent
from crawler.extract.titles import clean_title

_ENCRYPTION_MEMBER = "META-INF/encryption.xml"
# The whole of a chapter is main content.
_LANDMARK_TAGS = ("body", "main", "article", "header", "footer", "aside")


def extract(source: RawContent) -> Page:
    with archive.open_archive(source.body) as file:
        container = archive.parse_xml(file.read("META-INF/container.xml"))
        package_path = archive.get_attribute(container.find(".//{*}rootfile"), "full-path")
        package = archive.parse_xml(file.read(package_path))
        paths = _list_chapters(package, posixpath.dirname(package_path))
        if not _list_encrypted_members(file).isdisjoint(paths):
            raise archive.make_encrypted_error()
        chapters, budget = [], conversion.SizeBudget()
        for path in paths:
            chapters.append(_render_chapter(file.read(path)))
            budget.consume(len(chapters[-1]))
    return conversion.parse_converted(
        "".join(chapters),
        source,
        title=clean_title(package.findtext(".//{*}title", "")),
        keywords=" ".join(subject.text or "" for subject in package.iter("{*}subject")),
        language=package.findtext(".//{*}language", ""),
    )


def _list_chapters(package: archive.Element, directory: str) -> list[str]:
    paths_by_id = {
        item.get("id"): posixpath.normpath(posixpath.join(directory, unquote(item.get("href", ""))))
        for item in package.iter("{*}item")
        if "html" in item.get("media-type", "")
    }
    paths = (paths_by_id.get(reference.get("idref")) for reference in package.iter("{*}itemref"))
    return list(dict.fromkeys(filter(None, paths)))


def _list_encrypted_members(file: ZipFile) -> set[str]:
    """A book without DRM may still have encrypted fonts."""
    references = archive.parse_optional_member(file, _ENCRYPTION_MEMBER).iter("{*}CipherReference")
    return {unquote(reference.get("URI", "")) for reference in references}


def _render_chapter(content: bytes) -> str:
    try:
        body = archive.parse_xml(content).find("{*}body")
    except etree.XMLSyntaxError:  # readers accept HTML too
        body = html.document_fromstring(content, html.HTMLParser(encoding="utf-8")).find("body")
    if body is None:
        return ""
    etree.strip_elements(body, "{*}script", "{*}style", "{*}svg", with_tail=False)
    for element in body.iter(etree.Element):
        name = archive.get_local_name(element)
        element.tag = "div" if name in _LANDMARK_TAGS else name
        # Ids repeat between chapters, and relative URLs name members of the archive.
        href, alt = element.get("href", ""), element.get("alt")
        element.attrib.clear()
        if href.startswith(("http://", "https://")):
            element.set("href", href)
        if alt:
            element.set("alt", alt)
    etree.cleanup_namespaces(body)
    return etree.tostring(body, encoding="unicode", method="html", with_tail=False)
