import os
import signal

from support.command import wait_until
from support.documents import FIXTURES, make_pdf
from support.site import StubResponse, make_page


def make_pdf_response(content):
    return StubResponse(content, content_type="application/pdf")


def test_documents_are_read_by_their_content_type(serve, sitesift):
    documents = {
        "/report": make_pdf_response(
            make_pdf("First page", "", "About walruses", title="Annual report")
        ),
        "/untitled.pdf": StubResponse(
            make_pdf("Opening line"), content_type="application/octet-stream"
        ),
        "/locked": make_pdf_response(make_pdf("Secret", trailer=b"/Encrypt 5 0 R")),
        "/scan": make_pdf_response(make_pdf("")),
        "/damaged": make_pdf_response(b"%PDF-1.4 and no more"),
        "/notes.txt": StubResponse("plain <b>yaks</b>", content_type="text/plain"),
        "/guide": StubResponse("# Guide\n\n*zebras* [more](/linked)", content_type="text/markdown"),
        "/post.md": StubResponse("---\ntitle: 'A post'\n---\nnewts", content_type="text/plain"),
        "/_sources/index.rst.txt": StubResponse("Home quokkas quokkas", content_type="text/plain"),
        "/index.md": StubResponse("# Home\nquokkas", content_type="text/markdown"),
    }
    site = serve(
        {
            "/": make_page("Home", "quokkas live here", documents),
            "/linked": make_page("Linked", "x"),
        }
    )
    site.pages |= documents
    sitesift("crawl", site.url())

    titles = [
        "Home",
        "Annual report",
        "Opening line",
        "notes.txt",
        "Guide",
        "A post",
        "Home",
        "Linked",
    ]
    assert [page["title"] for page in sitesift.run_json("pages")] == titles
    [hit] = sitesift.run_json("search", "walrus type:pdf")[0]["hits"]
    assert hit["section"] == {"title": "Page 3", "url": site.url("/report#page=3")}
    assert sitesift.search_paths("yak zebra newt -type:markdown") == ["/notes.txt"]
    assert sitesift.search_paths("quokkas") == ["/", "/index.md"]
    for path, reason in {"/locked": "encrypted", "/scan": "scanned", "/damaged": "damaged"}.items():
        assert reason in sitesift.run_why(site.url(path))["reason"]


def test_a_page_that_crashes_its_extractor_fails_only_its_own_url(serve, sitesift):
    # An extractor imports this stub for its first Markdown page, and blocks until it is killed.
    stub_directory, pid_file = sitesift.directory / "stubs", sitesift.directory / "extractor.pid"
    stub_directory.mkdir()
    pid_file.touch()
    (stub_directory / "markdown_it.py").write_text(
        "import os, pathlib, signal\n"
        f"pathlib.Path({str(pid_file)!r}).write_text(str(os.getpid()))\n"
        "signal.pause()\n"
    )
    import_paths = [str(stub_directory), sitesift.env.get("PYTHONPATH")]
    sitesift.env["PYTHONPATH"] = os.pathsep.join(filter(None, import_paths))
    site = serve(
        {
            "/": make_page("Home", "a", ["/slow", "/b"]),
            "/slow": StubResponse("# Slow", content_type="text/markdown"),
            "/b": make_page("B", "b", ["/c"]),
        }
    )
    site.pages["/c"] = make_page("C", "c")
    crawl = sitesift.start("crawl", site.url())
    os.kill(int(wait_until(pid_file.read_text)), signal.SIGSEGV)
    assert crawl.wait(60) == 0
    assert sitesift.list_paths() == ["/", "/b", "/c"]
    assert "crashed" in sitesift.run_why(site.url("/slow"))["reason"]


def test_downloads_are_read_by_their_file_name_or_first_bytes(serve, sitesift):
    downloads = {
        "/download?id=7": StubResponse(
            make_pdf("Notes\nA well-\nknown fact of main-\ntenance work"),
            content_type="application/force-download",
        ),
        "/download?id=8": StubResponse(
            (FIXTURES / "rates.xlsx").read_bytes(), content_type="application/octet-stream"
        ),
        "/download?id=9": StubResponse(
            "Tier;Preis\nOtter;3,50",
            headers={
                "Content-Disposition": "attachment; filename*=UTF-8''Geb%C3%BChren.csv",
                "Content-Language": "de",
            },
            content_type="application/vnd.ms-excel",
        ),
        "/download?id=10": StubResponse(b"\x7fELF", content_type="application/octet-stream"),
    }
    site = serve({"/": make_page("Home", "files", downloads), **downloads})
    sitesift("crawl", site.url())

    for query, number, title in [
        ('"a well-known fact" type:pdf', 7, "Notes"),
        ('"maintenance work"', 7, "Notes"),
        ("mileage type:xlsx", 8, "download"),
        ("otter type:csv lang:de", 9, "Gebühren.csv"),
    ]:
        [hit] = sitesift.run_json("search", query)[0]["hits"]
        assert (hit["url"], hit["title"]) == (site.url(f"/download?id={number}"), title)
    assert sitesift.run_why(site.url("/download?id=10"))["outcome"] == "unsupported"
