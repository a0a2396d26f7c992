"""Filtering and sorting by date."""

from datetime import datetime

import pytest
from index.index_builder import MODIFIED, add_pages, get_names, search_names

from index_store import UsageError

TIMES = {
    "dec": "2025-12-31T23:59:59Z",
    "jan": "2026-01-31T00:00:00Z",
    "feb": "2026-02-28T12:00:00Z",
}


@pytest.fixture
def index(build_index):
    return build_index(
        {
            name: {"text": f"otter {name}", "modified": datetime.fromisoformat(time).timestamp()}
            for name, time in TIMES.items()
        }
    )


def test_date_filters(index):
    for query, expected in {
        "otter after:2026-01-31": "feb jan",
        "otter before:2026-01-31": "dec",
        "after:2026 before:2026-02-28": "jan",
        "otter -after:2026/02": "dec jan",
        "before:2026 OR after:2026-02": "dec feb",
        "dec after:2026": "",
    }.items():
        assert search_names(index, query) == expected.split(), query
    assert search_names(index, "otter after:2026-0", partial=True) == ["dec", "feb", "jan"]


@pytest.mark.parametrize("value", ["2026-02-30", "31/01/2026", "yesterday", "0000"])
def test_bad_date_is_an_error(index, run_cli, value):
    message = run_cli("search", f"otter after:{value}", status=2).stderr
    assert f"'{value}' is not a date" in message


def test_filter_name_in_a_page_is_text(build_index):
    assert search_names(build_index({"css": "use before:block"}), "before:block") == ["css"]


def test_sort_by_date_pages_through_all_segments(index, index_directory, run_cli):
    pages = {f"p{n}": {"text": f"otter p{n}", "modified": MODIFIED - n} for n in range(400)}
    add_pages(index_directory, pages)
    expected = ["feb", "jan", "dec", *pages]
    assert get_names(index.search("otter dec", 10, 1, sort="date")) == expected[1:11]
    assert get_names(index.search("", type="html", sort="date")) == expected[:10]
    assert TIMES["feb"] in run_cli("search", "type:html", "--sort=date", "--limit=1").stdout
    with pytest.raises(UsageError, match="relevance or date"):
        index.search("otter", sort="size")
