import re
import shlex
import subprocess
import sys

import pytest
from support.requirements import ROOT
from support.site import make_page

from crawler.cli.main import ALL_COMMANDS
from index_store.cli.main import build

DOCS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_reference_matches_the_commands():
    generated = subprocess.check_output(
        [sys.executable, ROOT / "scripts/write-reference"], text=True
    )
    assert (ROOT / "docs/reference.md").read_text() == generated
    assert not re.search(r"\|  \|$", generated, re.MULTILINE), "an option has no help"


@pytest.mark.parametrize("doc", DOCS, ids=lambda doc: doc.name)
def test_the_paths_and_links_in_a_doc_exist(doc):
    text = doc.read_text()
    directories = "crawler|index_store|tests|scripts|benchmarks|examples|docs"
    paths = [ROOT / path for path in re.findall(rf"`((?:{directories})/[\w./-]*)`", text)]
    paths += [doc.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert [path for path in paths if not path.exists()] == []


def test_the_commands_in_the_docs_parse():
    text = "\n".join(doc.read_text() for doc in DOCS).replace("\\\n", " ")
    lines = re.findall(r"(?m)^sitesift (.*)$", text)
    assert {"crawl", "search", "serve"} <= {line.split()[0] for line in lines}
    for line in lines:
        name, *arguments = shlex.split(re.split(r" [|>&]", line)[0], comments=True)
        build(name, ALL_COMMANDS[name])[0].parse(arguments)


@pytest.mark.smoke
def test_the_quick_start_works(serve, sitesift):
    site = serve({"/": make_page("Home", "universities in Hong Kong")})
    crawl, search = re.findall(r"(?m)^sitesift (.*)$", (ROOT / "README.md").read_text())[:2]
    sitesift(*shlex.split(re.sub(r"https://\S+", site.url(), crawl), comments=True))
    assert site.url() in sitesift(*shlex.split(search, comments=True)).stdout


def test_the_demo_runs_twice_and_does_not_overwrite_another_index(serve, sitesift):
    assert "Tide tables" in sitesift("demo").stdout
    stderr = sitesift("demo").stderr
    assert "7 unchanged" in stderr
    assert "links won't open" in stderr
    sitesift("crawl", serve({"/": make_page("Home", "text")}).url())
    assert "another site" in sitesift("demo", "--index", "site-index", status=1).stderr
