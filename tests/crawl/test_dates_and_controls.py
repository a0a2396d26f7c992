"""Dates and query-time settings through a crawl and a refresh."""

import os

YEAR_SECONDS = 31_557_600


def test_refresh_keeps_declared_dates_and_follows_the_servers(sitesift, tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    declared = '<meta property="article:modified_time" content="2015-06-01">'
    (site / "declared.html").write_text(f"{declared}<title>One</title><p>otter dam")
    (site / "plain.html").write_text("<title>Two</title><p>otter holt")
    (tmp_path / "synonyms.txt").write_text("lutra => otter")

    def crawl_at(year, *arguments):
        for file in site.iterdir():
            os.utime(file, (0, (year - 1969.5) * YEAR_SECONDS))
        sitesift.crawl(site, "--base-url", "https://site.test/", *arguments)
        [results] = sitesift.run_json("search", "lutra", "--sort", "date", "--full")
        return [(hit["title"], hit["last_modified"][:4]) for hit in results["hits"]]

    assert crawl_at(2010, "--synonyms", tmp_path / "synonyms.txt") == [
        ("One", "2015"),
        ("Two", "2010"),
    ]
    assert crawl_at(2020) == [("Two", "2020"), ("One", "2015")]
    assert sitesift.search_paths("after:2016") == ["/plain.html"]
    assert crawl_at(2020, "--synonyms", "") == []
