"""React's streamed content, and which text decides that two pages are duplicates."""

import pytest

from crawler.extract.formats import RawContent, extract
from crawler.extract.signatures import compute_signatures

URL = "http://site.test/page"


def extract_page(markup):
    return extract(RawContent(URL, "text/html", f"<title>Blog</title>{markup}".encode()))


def make_boundary(element_id, fallback="Loading..."):
    return f'<!--$?--><template id="{element_id}"></template>{fallback}<!--/$-->'


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<main>Loading...</main><div hidden id="S:0">article</div>', "article"),
        ('<main></main><div hidden id="S:0">one</div><div hidden id="S:1">two</div>', "one\ntwo"),
        (
            f'<main>one {make_boundary("B:a")} three</main><div hidden id="S:a">two</div>',
            "one two three",
        ),
        (
            f"<main>{make_boundary('appB:0', '<!--$--><p>Wait</p><!--/$-->Loading')}</main>"
            '<div hidden id="appS:0">one <template id="appP:1"></template> three</div>'
            '<div hidden id="appS:1">two</div>',
            "one two three",
        ),
        (
            f"<main><table><tbody>{make_boundary('B:0', '<tr><td>Wait</td></tr>')}</table></main>"
            '<table hidden><tbody id="S:0"><tr><td>cell</table>',
            "cell",
        ),
        (f'<main>one</main><nav>{make_boundary("B:0")}</nav><div hidden id="S:0">x</div>', "one"),
        (f'{make_boundary("B:0")}<div hidden id="S:0"><main>one</main>menu</div>', "one"),
        ('<div hidden id="S:0"><main>one</main><template id="B:0"></template></div>', "one"),
        ('<main>one</main><div hidden id="dialog">OPTIONS:1</div>', "one"),
    ],
)
def test_streamed_content_replaces_its_placeholder(markup, expected):
    assert extract_page(markup).document.text == expected


@pytest.mark.parametrize(
    ("template", "is_duplicate"),
    [
        ("<main>Same</main><div>{}</div>", False),
        ("<main>Same</main><aside>{}</aside>", False),
        ("<main>Same<footer>{}</footer></main>", False),
        ("<header>{}</header><p>Same</p>", False),
        ('<div class="has-nav"><main>Same</main>{}</div>', False),
        ('<main>Loading...</main><div hidden id="S:0">{}</div>', False),
        ("<nav>{}</nav><main>Same</main>", True),
        ("<header><nav>{}</nav></header><p>Same</p>", True),
        ('<div role="navigation">{}</div><main>Same</main>', True),
        ('<ol class="breadcrumb"><li>{}</ol><main>Same</main>', True),
        ('<main>Same</main><footer><a href="/next">{}</a></footer>', True),
        ("<main>Same</main><div hidden>{}</div>", True),
    ],
)
def test_only_navigation_may_differ_between_duplicates(template, is_duplicate):
    first, second = (extract_page(template.format(word)) for word in ("otter", "heron"))
    assert (first.signatures[1] == second.signatures[1]) == is_duplicate
    assert compute_signatures(first)[1] == first.signatures[1]
