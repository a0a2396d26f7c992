"""What most pages of a site repeat is boilerplate, and its name is not in short titles."""

import sqlite3
from contextlib import closing

import pytest
from index.index_builder import add_pages, get_names, open_index_writer, store_pages, write_index
from support.crawling import make_word

from index_store import open_index


def make_pages(numbers):
    lines = (
        "Jump to navigation\n\fDetails\nAbout the {0} otter\nRetrieved from http://site.test/{0}"
    )
    return {
        f"p{n}": {"text": lines.format(make_word(n)), "sections": "details\tDetails"}
        for n in numbers
    }


def test_repeated_lines_weigh_little_and_are_in_no_snippet(tmp_path):
    long_text = " ".join(["Charts and navigation at sea", *map(make_word, range(100, 130))])
    with write_index(tmp_path, make_pages(range(6)) | {"sea": long_text}) as index:
        [hit] = index.search(make_word(3))
        assert (hit.snippet, hit.section.title) == (f"About the {make_word(3)} otter", "Details")
        results = index.search("navigation")
        assert (get_names(results)[0], results.total) == ("sea", 7)
        assert not [hit for hit in results if "Jump" in hit.snippet]


def test_pages_follow_their_sites_template_as_it_changes(tmp_path):
    def get_snippet():
        with open_index(tmp_path) as index:
            return index.search(f"{make_word(0)} navigation")[0].snippet

    add_pages(tmp_path, make_pages(range(2)))
    assert "Jump" in get_snippet()
    add_pages(tmp_path, make_pages(range(2, 6)))
    assert get_snippet() == f"About the {make_word(0)} otter"
    add_pages(tmp_path, {f"other{n}": make_word(-n) for n in range(1, 9)})
    assert "Jump" in get_snippet()


def test_prefetched_pages_do_not_decide_the_template_during_a_crawl(tmp_path):
    add_pages(tmp_path, make_pages(range(2)))
    store_pages(tmp_path, make_pages(range(10)) | {f"x{n}": make_word(-n) for n in range(1, 100)})
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite")) as connection, connection:
        connection.execute("UPDATE urls SET position = NULL WHERE url LIKE '%/x%'")
    with open_index_writer(tmp_path) as writer:
        writer.index_pending_changes()
    with open_index(tmp_path) as index:
        assert "Jump" not in index.search(f"{make_word(0)} navigation")[0].snippet
    with write_index(tmp_path, {}) as index:
        assert "Jump" in index.search(f"{make_word(0)} navigation")[0].snippet


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{} | Nimbus Docs", "Billing"),
        ("Nimbus: {}", "Billing"),
        ("{} — Nimbus 3.{number} documentation", "Billing"),
        ("{} - {}s · Nimbus", "Billing - Billings"),
        ("{} (Nimbus SE 17)", "Billing"),
        ("Nimbus Docs", "Billing heading"),
        ("{}", "Billing"),
    ],
)
def test_a_short_title_lacks_the_sites_name(tmp_path, template, expected):
    pages = {
        name: {
            "title": template.replace("{}", name).format(number=number),
            "headings": f"{name} heading",
            "text": name,
        }
        for number, name in enumerate(["Billing", "Setup", "Support"])
    }
    with write_index(tmp_path, pages) as index:
        [hit] = index.search("billing")
        assert (hit.title, hit.short_title) == (pages["Billing"]["title"], expected)
