from datetime import UTC, datetime
from io import BytesIO

import docx
import pytest
from support.documents import extract_file, make_pdf

PUBLISHED = '<meta property="article:published_time" content="2020-01-02">'
EXPECTED = datetime(2024, 3, 5, 9, tzinfo=UTC)


def extract_date(name, body, *arguments):
    timestamp = extract_file(name, body, *arguments).declared_date
    return timestamp and datetime.fromtimestamp(timestamp, UTC)


@pytest.mark.parametrize(
    "markup",
    [
        PUBLISHED + '<meta property="article:modified_time" content="2024-03-05T10:00:00+01:00">',
        '<meta name="DCTERMS.modified" content="2024-03-05T09:00">',
        '<meta itemprop="dateModified" content="2024-03-05T09:00Z">',
        PUBLISHED
        + '<script type="application/ld+json">{"dateModified": "2024-03-05T09:00Z"}</script>',
        '<time itemprop="datePublished" datetime="2024-03-05T09:00Z">then</time>',
        "<time pubdate>2024-03-05 09:00</time><time pubdate>2021-01-01</time>",
        '<meta name="lastmod" content="2999-01-01"><meta name="date" content="2024-03-05T09:00">',
    ],
)
def test_html_declares_a_date(markup):
    assert extract_date("a.html", f"{markup}<p>Text", "text/html") == EXPECTED


@pytest.mark.parametrize(
    "markup",
    [
        *(
            f'<meta name="date" content="{value}">'
            for value in ("0001-01-01T00:00:00Z", "1970-01-01", "9999-12-31", "2024-02-30", "soon")
        ),
        '<time datetime="2024-03-05">an event</time>',
        '<script>x</script><pre>ld+json {"dateModified": "2024-03-05"}</pre>',
    ],
)
def test_implausible_or_unrelated_date_is_ignored(markup):
    assert extract_date("a.html", markup, "text/html") is None


@pytest.mark.parametrize(
    "fields", ["date: 2024-03-05 10:00:00 +0100", 'date: 2020-01-02\nlastmod: "2024-03-05T09:00Z"']
)
def test_front_matter_declares_a_date(fields):
    assert extract_date("a.md", f"---\n{fields}\n---\nText") == EXPECTED


@pytest.mark.parametrize(
    "info", [b"/ModDate(D:20240305100000+01'00')", b"/CreationDate(D:20240305090000Z00'00')"]
)
def test_pdf_declares_a_date(info):
    assert extract_date("a.pdf", make_pdf("Text", info=info)) == EXPECTED


def test_office_file_declares_a_date():
    document, file = docx.Document(), BytesIO()
    document.add_paragraph("Text")
    document.core_properties.modified = EXPECTED
    document.save(file)
    assert extract_date("a.docx", file.getvalue()) == EXPECTED
