import pytest
from support.documents import FIXTURES, extract_file, get_text, make_pdf


@pytest.mark.parametrize(
    "content_type", ["application/octet-stream", "application/x-pdf", "text/plain", ""]
)
def test_a_pdf_is_identified_without_its_media_type(content_type):
    page = extract_file("download.php?id=7", make_pdf("Tides"), content_type)
    assert (page.document.content_type, get_text(page)) == ("application/pdf", "Tides")


def test_the_language_is_the_catalogs_or_else_the_headers():
    def get_language(body, header):
        return extract_file("a.pdf", body, language_header=header).document.language

    assert get_language(make_pdf("Text", catalog=b"/Lang(de-CH)"), "fr") == "de-CH"
    assert get_language(make_pdf("Text"), "fr") == "fr"
    assert get_language(make_pdf("Text"), "fr, en") == ""


def test_a_damaged_page_or_metadata_value_loses_only_itself():
    body = make_pdf(
        "One", None, "Three", title="Report", info=b"/Producer<FEFFD800>/Subject<FEFFD800>"
    )
    page = extract_file("a.pdf", body)
    assert (page.document.title, get_text(page)) == ("Report", "One Three")
    assert page.document.text.split("\f")[3] == "Three"


@pytest.mark.parametrize(
    "title", ["untitled", "Untitled-1", "Microsoft Word - draft.docx", "paper.dvi", "Slide 1", "-"]
)
def test_a_placeholder_title_is_replaced_by_the_first_line(title):
    body = make_pdf("Tide tables\nfor June", title=title)
    assert extract_file("a.pdf", body).document.title == "Tide tables"


@pytest.mark.parametrize(
    ("typeset", "expected", "other_spelling"),
    [
        ("well-known and well-\nknown", "well-known and well-known", ""),
        ("maintenance, main-\ntenance", "maintenance, maintenance", ""),
        ("for main-\ntenance work", "for maintenance work", "for main-tenance work"),
        ("the Anglo-\nSaxon era", "the Anglo-Saxon era", "the AngloSaxon era"),
        ("pages 10-\n12", "pages 10-12", ""),
        ("Pr¨ufung ´ecole tr`es fran¸cais", "Prüfung école très français", ""),
        ("it´s `echo`", "it´s `echo`", ""),
    ],
)
def test_words_that_typesetting_split_are_restored(typeset, expected, other_spelling):
    page = extract_file("a.pdf", make_pdf(typeset))
    assert (get_text(page), page.document.boilerplate) == (expected, other_spelling)


def test_a_pdf_from_libreoffice_keeps_its_lines():
    document = extract_file("a.pdf", (FIXTURES / "handbook.pdf").read_bytes()).document
    assert document.title == "Harbour handbook"
    assert "Mooring\nEvery vessel passes a Prüfung" in document.text
