import random
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from support.documents import FIXTURES, extract_file, get_text, list_section_titles

from crawler.extract import archive
from crawler.extract.formats import FEED_TYPE, FORMATS
from crawler.extract.page import PageRejectedError
from index_store.document import get_type_name

NAMES = [
    *("handbook.docx", "handbook.odt", "handbook.epub"),
    *("rates.xlsx", "rates.ods", "strategy.pptx", "strategy.odp"),
]


def edit_fixture(name, member, edit):
    """Return the fixture with `edit` applied to the content of `member`, which may be new."""
    output = BytesIO()
    with ZipFile(FIXTURES / name) as original, ZipFile(output, "w", ZIP_DEFLATED) as copy:
        members = {path: original.read(path) for path in original.namelist()}
        members[member] = edit(members.get(member, b""))
        for path, content in members.items():
            copy.writestr(path, content)
    return output.getvalue()


def replace_in_fixture(name, member, old, new):
    def replace_once(content):
        assert old in content
        return content.replace(old, new, 1)

    return edit_fixture(name, member, replace_once)


def get_rejection(name, body):
    with pytest.raises(PageRejectedError) as caught:
        extract_file(name, body)
    return f"{caught.value.reason.outcome}: {caught.value}"


def extract_fixture(name):
    return extract_file(name, (FIXTURES / name).read_bytes())


def test_each_format_has_a_type_name_that_its_suffix_also_gives():
    for entry in FORMATS:
        if entry.media_types[0] != FEED_TYPE and entry.suffixes != (".xhtml",):
            assert get_type_name(entry.media_types[0]) == get_type_name(entry.suffixes[0][1:])


@pytest.mark.parametrize("name", NAMES)
def test_a_download_is_identified_by_its_members(name):
    page = extract_file("download?id=7", (FIXTURES / name).read_bytes())
    assert get_type_name(page.document.content_type) == name.partition(".")[2]


@pytest.mark.parametrize("name", NAMES[:3])
def test_a_text_document_is_read_whole(name):
    page = extract_fixture(name)
    assert page.document.title == "Harbour handbook"
    for passage in [
        "Every vessel passes a Prüfung & pays <dues>.",
        "Fenders Inflatable Ropes",
        "Berth Price Pontoon 40",
        "board early.",
        "Licensed by the coastguard.",
    ]:
        assert passage in get_text(page)
    assert page.links == ["https://harbour.test/tides"]
    if not name.endswith(".epub"):  # LibreOffice exports a book's headings as paragraphs
        assert list_section_titles(page) == ["Mooring", "Fees"]


def test_the_headings_of_a_book_are_sections():
    chapter = (
        b'<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body>'
        b'<header><h1><a id="top"/>Ebb</h1></header><p>Low <a href="two.xhtml">water</a></p>'
        b"<h2>Flood</h2></body></html>"
    )
    body = edit_fixture("handbook.epub", "OEBPS/sections/section0001.xhtml", lambda _: chapter)
    page = extract_file("a.epub", body)
    assert (list_section_titles(page), page.links) == (["Ebb", "Flood"], [])
    assert get_text(page).startswith("Ebb Low water Flood")


@pytest.mark.parametrize("name", ["rates.xlsx", "rates.ods"])
def test_sheets_are_sections(name):
    page = extract_fixture(name)
    assert list_section_titles(page) == ["Travel", "Meals"]
    assert get_text(page) == "Travel Mileage 0.45 0.45 Meals Frühstück 12"


@pytest.mark.parametrize("name", ["strategy.pptx", "strategy.odp"])
def test_slides_are_sections(name):
    page = extract_fixture(name)
    assert (page.document.title, list_section_titles(page)) == ("Strategy", ["Strategy", "Slide 2"])
    assert get_text(page) == "Strategy Expand to Lisbon Mention the ferries Slide 2 Grouped risks"


@pytest.mark.parametrize("name", ["handbook.docx", "rates.xlsx", "strategy.pptx"])
def test_properties_are_read_from_the_member_that_the_package_names(name):
    """.NET libraries do not write them to docProps/core.xml."""
    properties = (
        '<coreProperties xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>Tides</dc:title>'
        "<dc:language>nl</dc:language><keywords>ebb</keywords><modified>2001-09-09</modified>"
        "</coreProperties>"
    )
    body = BytesIO(replace_in_fixture(name, "_rels/.rels", b"docProps/core.xml", b"/other.xml"))
    with ZipFile(body, "a") as file:
        file.writestr("other.xml", properties)
    page = extract_file(name, body.getvalue())
    document = page.document
    assert (document.title, document.language, document.keywords) == ("Tides", "nl", "ebb")
    assert page.declared_date == 999_993_600


def test_word_insertions_and_content_controls_are_read_but_not_deletions():
    paragraph = (
        b"<w:body><w:sdt><w:sdtContent><w:p><w:ins><w:r><w:t>added</w:t></w:r></w:ins>"
        b"<w:del><w:r><w:delText>struck</w:delText></w:r></w:del></w:p></w:sdtContent></w:sdt>"
    )
    body = replace_in_fixture("handbook.docx", "word/document.xml", b"<w:body>", paragraph)
    assert get_text(extract_file("a.docx", body)).startswith("added Mooring")


@pytest.mark.parametrize("name", NAMES)
def test_a_truncated_file_is_reported_as_damaged(name):
    assert "failed: the file is damaged" in get_rejection(
        name, (FIXTURES / name).read_bytes()[:999]
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_member_gives_a_page_or_a_reason(name):
    choose = random.Random(name).randrange
    with ZipFile(FIXTURES / name) as file:
        members = [path for path in file.namelist() if file.getinfo(path).file_size > 200]
    reasons = set()
    for member in random.Random(name).sample(members, min(len(members), 8)):
        try:
            extract_file(name, edit_fixture(name, member, lambda xml: xml[: choose(len(xml))]))
        except PageRejectedError as error:
            reasons.add(str(error))
    assert reasons == {"the file is damaged, and can't be opened"}


def test_an_encrypted_file_is_reported():
    encrypted = {
        "a.docx": b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"),
        "a.odt": edit_fixture(
            "handbook.odt", "META-INF/manifest.xml", lambda _: b"<m><encryption-data/></m>"
        ),
        "a.epub": edit_fixture(
            "handbook.epub",
            "META-INF/encryption.xml",
            lambda _: b'<e><CipherReference URI="OEBPS/sections/section0001.xhtml"/></e>',
        ),
    }
    for name, body in encrypted.items():
        assert get_rejection(name, body) == "unsupported: the file is encrypted"


def test_a_file_that_unpacks_past_a_limit_is_refused(monkeypatch):
    sheet = "xl/worksheets/sheet1.xml"
    wide_row = b'<row><c r="XFD1"><v>1</v></c></row>'
    oversized = [
        ("a.docx", edit_fixture("handbook.docx", "word/x.xml", lambda _: bytes(65 * 2**20))),
        (
            "a.xlsx",
            replace_in_fixture(
                "rates.xlsx", sheet, b"</sheetData>", wide_row * 9999 + b"</sheetData>"
            ),
        ),
        *(
            ("a.ods", replace_in_fixture("rates.ods", "content.xml", old, new))
            for old, new in [
                (b"<table:table-row ", b'<table:table-row table:number-rows-repeated="999999999" '),
                (b'repeated="2" office', b'repeated="999999999" office'),
            ]
        ),
    ]
    for name, body in oversized:
        assert get_rejection(name, body).startswith("too-large: it unpacks to more than")
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2**20)
    body = edit_fixture("strategy.pptx", "a.png", lambda _: bytes(2**20))
    assert get_rejection("a.pptx", body) == "too-large: it unpacks to more than 1 MB"


@pytest.mark.parametrize(
    ("name", "member", "word"),
    [
        ("handbook.docx", "word/document.xml", b"Fenders"),
        ("handbook.odt", "content.xml", b"Fenders"),
        ("handbook.epub", "OEBPS/sections/section0001.xhtml", b"Fenders"),
        ("strategy.pptx", "ppt/slides/slide1.xml", b"Lisbon"),
        ("rates.xlsx", "xl/sharedStrings.xml", b"Mileage"),
    ],
)
def test_xml_entities_are_not_expanded(tmp_path, name, member, word):
    (tmp_path / "private").write_text("expanded")
    doctype = f'<!DOCTYPE x [<!ENTITY a SYSTEM "{tmp_path}/private"><!ENTITY b "expanded">]>'

    def add_entities(xml):
        assert word in xml
        content = xml.partition(b"?>")[2].replace(b"<!DOCTYPE html>", b"")
        return doctype.encode() + content.replace(word, b"&a;&b;")

    body = edit_fixture(name, member, add_entities)
    if name.endswith(".xlsx"):
        assert "damaged" in get_rejection(name, body)
    else:
        assert "expanded" not in get_text(extract_file(name, body))


def test_a_workbook_with_a_missing_style_prints_nothing(capsys):
    body = replace_in_fixture("rates.xlsx", "xl/styles.xml", b'"Normal" xfId="0"', b'"a" xfId="99"')
    assert "damaged" in get_rejection("a.xlsx", body)
    assert capsys.readouterr().out == ""
