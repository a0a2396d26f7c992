"""How often the current page, or the post, comes first on sites that MkDocs and Hugo build.

The text is Cranfield's abstracts. It needs `hugo`, and installs MkDocs in the work directory.
"""

import json
import operator
import random
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from common import DATA, WORK_DIRECTORY, print_table, run_sitesift

from index_store import open_index

PAGE_COUNT = 60
EXCERPT_WORD_COUNT = 8
TAGS = ("flow", "pressure", "boundary", "heat", "wing", "shock", "plate", "theory")
TOOLS = WORK_DIRECTORY / "site-generators"

MKDOCS_CONFIG = """
site_name: Aerodynamics {version}
site_url: {origin}/{version}/
theme: {{name: material}}
plugins:
  - i18n:
      languages:
        - {{locale: en, name: English, default: true}}
        - {{locale: de, name: Deutsch}}
"""
HUGO_CONFIG = (
    'baseURL = "{origin}/"\ntitle = "Field notes"\n[taxonomies]\ntag = "tags"\nyear = "years"'
)
HUGO_LAYOUTS = {
    "baseof": """<!doctype html><html lang="en"><title>{{ .Title }} | {{ site.Title }}</title>
        <nav><a href="/">Home</a> <a href="/tags/">Tags</a> <a href="/years/">Archive</a></nav>
        <main><h1>{{ .Title }}</h1>{{ block "main" . }}{{ end }}</main>""",
    "single": """{{ define "main" }}{{ .Content }}{{ range .GetTerms "tags" }}
        <a href="{{ .RelPermalink }}">{{ .Title }}</a>{{ end }}{{ end }}""",
    "list": """{{ define "main" }}{{ $pages := cond .IsHome site.RegularPages .Pages }}
        {{ range (.Paginate $pages).Pages }}<article>
        <h2><a href="{{ .RelPermalink }}">{{ .Title }}</a></h2><p>{{ .Summary }}</p></article>
        {{ end }}{{ template "_internal/pagination.html" . }}{{ end }}""",
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class FileServer(ThreadingHTTPServer):
    request_queue_size = 128  # with the default of 5, a crawler's connections wait for a second


@contextmanager
def serve_directory(directory):
    with FileServer(("127.0.0.1", 0), partial(QuietHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def load_articles():
    """Return a random sample of (title, text) pairs."""
    articles = {}
    for line in (DATA / "cranfield" / "docs.jsonl").read_text().splitlines():
        document = json.loads(line)
        text = document["text"].removeprefix(document["title"]).replace(" .", ".").strip()
        if len(text.split()) > 100:
            articles[document["title"].strip(" .")] = text
    return random.Random(1).sample(list(articles.items()), PAGE_COUNT)


def build_mkdocs_site(directory, origin, articles):
    """Build versions 1.0 and 2.0, with a German fallback. Return each current page's path."""
    if not (TOOLS / "bin" / "mkdocs").exists():
        subprocess.run([sys.executable, "-m", "venv", TOOLS], check=True)
        packages = ["mkdocs", "mkdocs-material", "mkdocs-static-i18n"]
        subprocess.run([TOOLS / "bin" / "pip", "install", "-q", *packages], check=True)
    for version in ("1.0", "2.0"):
        source = directory / version
        write_file(source / "mkdocs.yml", MKDOCS_CONFIG.format(version=version, origin=origin))
        write_file(source / "docs" / "index.md", "# Manual")
        write_file(source / "docs" / "index.de.md", "# Handbuch")
        for number, (title, text) in enumerate(articles):
            # The old version is shorter, which favours it in BM25.
            body = text if version == "2.0" else text[: len(text) * 3 // 4]
            write_file(source / "docs" / f"page-{number}.md", f"# {title}\n\n{body}")
        command = [TOOLS / "bin" / "mkdocs", "build", "-q", "-d", directory / "public" / version]
        subprocess.run(command, cwd=source, check=True, capture_output=True)
    links = '<a href="1.0/">1.0</a> <a href="2.0/">2.0</a>'
    write_file(directory / "public" / "index.html", f"<title>Versions</title>{links}")
    return [f"/2.0/page-{number}/" for number in range(len(articles))]


def build_hugo_site(directory, origin, articles):
    """Build a blog with tag pages and yearly archives. Return each post's path."""
    write_file(directory / "config.toml", HUGO_CONFIG.format(origin=origin))
    for name, layout in HUGO_LAYOUTS.items():
        write_file(directory / "layouts" / "_default" / f"{name}.html", layout)
    for number, (title, text) in enumerate(articles):
        year = str(2015 + number % 8)
        # The longest word is a rare tag, whose page quotes one post.
        tags = [tag for tag in TAGS if tag in text] + [
            max(filter(str.isalpha, text.split()), key=len)
        ]
        front_matter = {"title": title, "date": f"{year}-03-01", "tags": tags, "years": [year]}
        path = directory / "content" / "posts" / f"post-{number}.md"
        write_file(path, f"{json.dumps(front_matter)}\n\n{text}")
    subprocess.run(["hugo", "--quiet"], cwd=directory, check=True)
    return [f"/posts/post-{number}/" for number in range(len(articles))]


def make_excerpt(text, rng):
    start = rng.randrange(40)
    return " ".join(text.split()[start : start + EXCERPT_WORD_COUNT])


def iter_rows(name, build_site):
    directory, articles, rng = (
        WORK_DIRECTORY / f"generated-{name}",
        load_articles(),
        random.Random(1),
    )
    shutil.rmtree(directory, ignore_errors=True)
    with serve_directory(directory / "public") as origin:
        expected_urls = [origin + path for path in build_site(directory, origin, articles)]
        run_sitesift("crawl", f"{origin}/", "--index", directory / "index")
    query_sets = [title for title, _ in articles], [make_excerpt(text, rng) for _, text in articles]
    with open_index(directory / "index") as index:
        for rank in ("bm25", "vsm"):
            cells, wrong_kind_count = [], 0
            for queries in query_sets:
                hits = [index.search(query, limit=1, rank=rank) for query in queries]
                urls = [results[0].url if results else None for results in hits]
                cells.append(
                    f"{sum(map(operator.eq, urls, expected_urls, strict=True))} of {PAGE_COUNT}"
                )
                wrong_kind_count += sum(url not in expected_urls for url in urls)
            yield [
                name,
                index.status().pages,
                rank,
                *cells,
                f"{wrong_kind_count} of {2 * PAGE_COUNT}",
            ]


if __name__ == "__main__":
    print_table(
        [
            "site",
            "pages",
            "ranking",
            "first for its title",
            "first for an excerpt",
            "an old version or a listing first",
        ],
        [*iter_rows("MkDocs", build_mkdocs_site), *iter_rows("Hugo", build_hugo_site)],
    )
