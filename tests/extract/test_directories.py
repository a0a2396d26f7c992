import pytest
from support.site import make_page

BASE_URL = "https://docs.example.org/v2/"


@pytest.fixture
def site_directory(sitesift):
    files = {
        "index.html": make_page(
            "Home", "alpha", ["a/index.html", "b", "/v2/a", "../up.html", ".env.html"]
        ),
        "a/index.html": make_page("A", "bravo", ["../%2e%2e/secret.html", "..%2fsecret.html"]),
        "b.html": make_page(
            "B", "charlie", ["out.html", "outside/secret.html", "loop/loop/b.html"]
        ),
        "orphan/my café #1.html": make_page("Orphan", "delta"),
        "notes.md": "# Notes\necho",
        "style.css": "p {}",
        "404.html": make_page("Not found", "foxtrot"),
        ".env.html": make_page("Hidden", "secret"),
        ".git/x.html": make_page("Hidden", "secret"),
        "../private/secret.html": make_page("Outside", "secret"),
    }
    directory = sitesift.directory / "public"
    directory.mkdir()
    for name, content in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(content)
    (directory / "out.html").symlink_to("../private/secret.html")
    (directory / "outside").symlink_to("../private")
    (directory / "loop").symlink_to(".")
    return directory


def list_urls(sitesift):
    return [page["url"] for page in sitesift.run_json("pages")]


def test_a_directory_is_indexed_under_its_base_url(sitesift, site_directory):
    sitesift("crawl", "./public", "--base-url", BASE_URL)
    paths = ["", "a/", "b.html", "notes.md", "orphan/my%20caf%C3%A9%20%231.html"]
    assert list_urls(sitesift) == [BASE_URL + path for path in paths]
    assert sitesift.search_paths("+secret") == []


def test_recrawling_a_directory_applies_changes_and_deletions(sitesift, site_directory):
    sitesift("crawl", "public", "--base-url", BASE_URL)
    (site_directory / "b.html").write_text(make_page("B", "golf"))
    (site_directory / "notes.md").unlink()
    (site_directory / "new.html").write_text(make_page("New", "hotel"))
    assert "1 new, 1 changed, 3 unchanged, 1 removed" in sitesift("crawl").stderr
    assert sorted(sitesift.search_paths("golf hotel echo charlie")) == [
        "/v2/b.html",
        "/v2/new.html",
    ]
    site_directory.rename(site_directory.with_name("moved"))
    stderr = sitesift("crawl", status=1).stderr
    assert "no longer exists" in stderr and len(list_urls(sitesift)) == 5
    sitesift(*stderr.partition("with: sitesift ")[2].split())
    assert list_urls(sitesift) == []


def test_an_unlinked_corrupt_file_is_listed_as_broken(sitesift, site_directory):
    (site_directory / "torn.pdf").write_bytes(b"%PDF-1.7 and no more")
    sitesift("crawl", "public", "--base-url", BASE_URL)
    assert (f"{BASE_URL}torn.pdf", []) in [
        (b["url"], b["linked_from"]) for b in sitesift.run_json("broken")
    ]


def test_without_a_base_url_results_link_to_the_files(sitesift, site_directory):
    (site_directory / "index.html").unlink()
    sitesift("crawl", site_directory)
    names = ["b.html", "notes.md", "a/index.html", "orphan/my café #1.html"]
    assert list_urls(sitesift) == [(site_directory / name).as_uri() for name in names]


def test_every_file_in_a_directory_of_notes_has_an_outcome(sitesift):
    files = {
        "README": "alpha",
        "plan.md": "bravo [the older notes](old/)",
        "old/ideas.org": "* charlie",
        "old/404.html": make_page("Not found", "delta"),
        "a.png": "",
        "b.png": "",
        "minutes.doc": "",
    }
    directory = sitesift.directory / "notes"
    (directory / "old").mkdir(parents=True)
    for name, content in files.items():
        (directory / name).write_text(content)
    stderr = sitesift("crawl", "./notes").stderr
    assert "3 new" in stderr and "0 failed" in stderr
    assert "Not read: 4 files (2 .png, " in stderr
    outcomes = [sitesift.run_why((directory / name).as_uri())["outcome"] for name in files]
    assert outcomes == ["indexed"] * 3 + ["unsupported"] * 4
    (directory / "a.png").unlink()
    stderr = sitesift("crawl").stderr
    assert "Not read: 3 files" in stderr and "0 failed" in stderr


def test_an_empty_or_missing_directory_is_reported(sitesift):
    (sitesift.directory / "empty").mkdir()
    assert "holds no page" in sitesift("crawl", "./empty", status=1).stderr
    assert "no directory" in sitesift("crawl", "./absent", status=2).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_a_directory_crawl_keeps_another_seeds_pages_under_its_base_url(sitesift, order):
    files = {
        "main/index.html": make_page("Home", "alpha", ["api/", "api/y.html"]),
        "api/index.html": make_page("API", "bravo"),
        "api/y.html": make_page("Y", "charlie"),
    }
    for name, content in files.items():
        (sitesift.directory / name).parent.mkdir(exist_ok=True)
        (sitesift.directory / name).write_text(content)
    crawls = [("./main", "--base-url", BASE_URL), ("./api", "--base-url", BASE_URL + "api/")][
        ::order
    ]
    for arguments in [*crawls, (), crawls[0]]:
        assert " 0 removed" in sitesift("crawl", *arguments).stderr
    assert sorted(list_urls(sitesift)) == [BASE_URL, BASE_URL + "api/", BASE_URL + "api/y.html"]
