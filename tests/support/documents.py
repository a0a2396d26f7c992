"""Documents for tests, and their extraction in this process."""

from crawler.extract.formats import extract
from crawler.extract.page import RawContent
from index_store.document import SECTION_MARK
from support.requirements import ROOT

FIXTURES = ROOT / "tests/fixtures/documents"


def extract_file(name, body, content_type="application/octet-stream", **fields):
    body = body.encode() if isinstance(body, str) else body
    return extract(RawContent(f"http://site.test/{name}", content_type, body, **fields))


def get_text(page):
    return " ".join(page.document.text.replace(SECTION_MARK, " ").split())


def list_section_titles(page):
    return [line.partition("\t")[2] for line in page.document.sections.splitlines()]


def make_pdf(*pages, title=None, trailer=b"", info=b"", catalog=b""):
    """Return a minimal PDF with one page for each text, or a missing object for None.

    Readers rebuild the missing xref.
    """
    kids = b" ".join(b"%d 0 R" % (10 + 2 * n) for n in range(len(pages)))
    objects = {
        1: b"<</Type/Catalog/Pages 2 0 R%b>>" % catalog,
        2: b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, len(pages)),
        3: b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        4: b"<</Title(%b)%b>>" % ((title or "").encode(), info),
        5: b"<</Filter/Standard/V 1/R 2/P -1/O(%b)/U(%b)>>" % (b"o" * 32, b"u" * 32),
    }
    for n, text in enumerate(pages):
        if text is None:
            continue
        lines = text.encode("cp1252").replace(b"\n", b") Tj 0 -14 Td (")
        stream = b"BT /F 12 Tf 20 700 Td (%b) Tj ET" % lines
        objects[10 + 2 * n] = (
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents %d 0 R"
            b"/Resources<</Font<</F 3 0 R>>>>>>" % (11 + 2 * n)
        )
        objects[11 + 2 * n] = b"<</Length %d>>stream\n%b\nendstream" % (len(stream), stream)
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % item for item in objects.items())
    return b"%%PDF-1.4\n%btrailer<</Root 1 0 R/Info 4 0 R%b>>\n%%%%EOF" % (body, trailer)
