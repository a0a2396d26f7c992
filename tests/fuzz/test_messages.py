"""Cluster messages that are well typed but invalid."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from crawler.cluster import protocol
from crawler.cluster.protocol import FetchRequest, FetchResponse
from crawler.extract.formats import RawContent, extract
from crawler.extract.page import Page
from crawler.fetch.types import STATUS_NOT_SENT, FetchContext
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.document import Document

URL = "http://a.test/"
REQUEST = FetchRequest(URL, FetchContext(URL))
PAGE = Page(Document("T"), [URL, f"{URL}b"], "a\nb", 2)
PRIVATE = Reason(Outcome.OUT_OF_SCOPE, ReasonCode.PRIVATE_ADDRESS, "private")


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [
        ({"status": 2**63}, "number"),
        ({"status": 0}, "number"),
        ({"size": 2**64 - 1}, "number"),
        ({"latency": math.nan}, "number"),
        ({"latency": -1e300}, "number"),
        ({"page": replace(PAGE, anchor_texts="a")}, "number"),
        ({"page": replace(PAGE, signatures=(2**63, 0))}, "number"),
        ({"page": replace(PAGE, canonical="http://[a/")}, "link"),
        ({"page": replace(PAGE, links=[URL, "http://a.test/a b"])}, "link"),
        ({"page": None}, "match"),
        ({"page": None, "rejection": PRIVATE._replace(outcome=Outcome.PENDING)}, "match"),
    ],
)
def test_an_invalid_response_is_a_transient_failure(change, expected_error):
    result = protocol.ResultMessage("k", replace(FetchResponse(200, page=PAGE), **change))
    [decoded] = protocol.decode_results(protocol.encode([result]))
    response = protocol.validate_response(REQUEST, decoded.response)
    assert (response.outcome, response.is_transient, response.page) == (Outcome.FAILED, True, None)
    assert expected_error in response.error.message


@pytest.mark.parametrize(
    ("kind", "method", "response"),
    [
        ("page", "GET", FetchResponse(304)),
        ("page", "GET", FetchResponse(301, [(b"Location", b"../a b")])),
        ("page", "GET", FetchResponse(STATUS_NOT_SENT, error=PRIVATE)),
        ("page", "HEAD", FetchResponse(200)),
        ("robots", "GET", FetchResponse(200, body=b"User-agent: *")),
    ],
)
def test_a_valid_response_passes(kind, method, response):
    request = FetchRequest(URL, FetchContext(URL, kind), method)
    assert protocol.validate_response(request, response) is response


PIECES = ["http://", "//", "a.test", "[::1]", ":81", "%7f", "%20", "é", "xn--", "#/", "\x7f", "\n"]
REFERENCES = st.lists(st.sampled_from(PIECES) | st.characters(max_codepoint=127), max_size=6)


@settings(max_examples=300)
@given(st.lists(REFERENCES.map("".join), max_size=4))
def test_any_extracted_page_passes(references):
    links = "".join(f'<a href="{r}">{r}</a><a href="//a{r}">x</a>' for r in references)
    page = extract(RawContent(URL, "text/html", f"<p>text</p>{links}".encode()))
    response = FetchResponse(200, page=page)
    assert protocol.validate_response(REQUEST, response) is response


@pytest.mark.parametrize(("page_count", "rate"), [(-1, 0), (0, math.nan), (0, math.inf)])
def test_an_invalid_heartbeat_is_rejected(page_count, rate):
    encoded = protocol.encode(protocol.Heartbeat("c", "w", page_count, rate, 0))
    with pytest.raises(protocol.BadMessageError):
        protocol.decode(encoded, protocol.Heartbeat)
