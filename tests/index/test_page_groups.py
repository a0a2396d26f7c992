"""Which URLs are versions of one page, and collapsing them across segments."""

import pytest
from index.index_builder import ORIGIN, add_pages, get_names, search_names, write_index
from support.crawling import make_word

from index_store import open_index


def make_text(key, word_count=40):
    return " ".join(make_word((key, n)) for n in range(word_count))


@pytest.mark.parametrize(
    "directories",
    [
        ["stable/", "latest/", "10.0/", "9.6/", "11.0rc1/", "dev/"],
        ["docs/", "docs/version-2.1/", "docs/1.0.x/", "docs/next/"],
        ["a/b/current/", "a/b/16/", "a/b/9.6/", "a/b/master/"],
        ["en/3.12/", "de/3.12/", "en/3.9/", "de/3.9/"],
        ["v10/", "v2/", "v11-beta.1/", "main/"],
        ["", "pt-BR/"],
        ["java/21/", "java/8/"],
        ["docs-2.0/", "docs-1.0/"],
        ["5.3.1/", "4.3.9.RELEASE/", "5.0.0-M1/"],
    ],
)
def test_versions_are_ordered_by_how_current_they_are(tmp_path, directories):
    pages = {
        f"{directory}setup": {"title": f"Setup {n}.0", "text": f"otter {make_text(0)} {n}"}
        for n, directory in enumerate(directories)
    }
    with write_index(tmp_path, dict(reversed(pages.items()))) as index:
        [hit] = index.search("otter")
        assert [hit.url, *hit.alternates] == [ORIGIN + name for name in pages]


@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("{}/report", ["2023", "2024"]),
        ("2024/{}/report", ["10", "11"]),
        ("book/{}/", ["1", "2"]),
        ("book/{}/", ["1.1", "1.2"]),
        ("book/{}/exercises", ["1.1", "1.2"]),
        ("item/{}/reviews", ["17", "18"]),
        ("blog/page/{}", ["2", "3"]),
        ("releases/{}", ["v1.0", "v2.0"]),
        ("{}/about", ["de", "fr"]),
    ],
)
def test_other_numbered_pages_and_translations_stay_apart(tmp_path, template, values):
    pages = {
        template.format(value): {"title": f"Part {value}", "text": f"otter {make_text(value)}"}
        for value in values
    }
    with write_index(tmp_path, pages) as index:
        assert search_names(index, "otter") == list(pages)


@pytest.mark.parametrize(
    ("names", "titles", "shared_count"),
    [
        (["book/1.1/exercises", "book/1.2/exercises"], ["Exercises"] * 2, 0),
        (["teams/main/contact", "teams/dev/contact"], ["Contact"] * 2, 0),
        (["dept/hr/contact", "dept/it/contact"], ["HR helpdesk", "IT helpdesk"], 60),
        (["product/17/reviews", "product/18/reviews"], ["Reviews"] * 2, 100),
        (["rel/1.0/notes", "rel/2.0/notes"], ["Notes 1.0", "Notes 2.0"], 5),
    ],
)
def test_distinct_pages_on_one_template_stay_apart(tmp_path, names, titles, shared_count):
    pages = {
        name: {"title": title, "text": f"otter {make_text(0, shared_count)} {make_text(name, 10)}"}
        for name, title in zip(names, titles, strict=True)
    }
    with write_index(tmp_path, pages) as index:
        assert index.search("otter").total == 2


def make_version(version, names):
    return {f"{version}/{name}": {"title": name, "text": f"otter {name}"} for name in names}


def test_groups_span_segments_and_survive_merges_and_deletions(tmp_path):
    names = [make_word(n) for n in range(5)]
    for number in range(1, 11):  # enough segments for a merge
        add_pages(tmp_path, make_version(f"v{number}", names))
    with open_index(tmp_path) as index:
        pages = [index.search("otter", limit=2, offset=offset) for offset in (0, 2, 4)]
        assert {results.total for results in pages} == {5}
        assert sorted(get_names(hit for hits in pages for hit in hits)) == sorted(
            make_version("v10", names)
        )
        add_pages(
            tmp_path, dict.fromkeys([*make_version("v10", names), *make_version("v1", names)])
        )
        [hit] = index.search(names[0])
        assert get_names([hit]) == [f"v9/{names[0]}"] and len(hit.alternates) == 7


def test_similar_leaves_out_the_pages_own_versions(tmp_path):
    pages = make_version("v1", ["holt", "dam"]) | make_version("v2", ["holt", "dam"])
    with write_index(tmp_path, pages) as index:
        assert get_names(index.similar(ORIGIN + "v1/holt")) == ["v2/dam"]


def test_an_old_version_is_the_hit_if_only_it_has_the_distinctive_word(tmp_path):
    pages = make_version("v1", ["holt"]) | make_version("v2", ["holt", "dam"])
    pages["v1/holt"]["text"] += " obsolete"
    with write_index(tmp_path, pages) as index:
        assert get_names(index.search("otter obsolete")) == ["v1/holt", "v2/dam"]
