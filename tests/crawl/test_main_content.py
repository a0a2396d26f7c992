"""Each page's main content is stored with its structure."""

from contextlib import closing

from support.site import add_etag

from index_store.catalog.reader import CatalogReader

CONTENT = '<main><h1>Tides</h1><ul><li><a href="a">High</a></li></ul><pre>a\n  b</pre></main>'


def get_main_content(sitesift, url):
    with closing(CatalogReader(sitesift.index)) as catalog:
        return catalog.get_main_content(catalog.get_record(url).document)


def test_the_main_content_is_stored_without_the_menu(serve, sitesift):
    site = serve({"/": add_etag(f"<nav>Menu</nav>{CONTENT}<script>x()</script>")})
    sitesift.crawl(site.url())
    assert get_main_content(sitesift, site.url()) == f'<base href="{site.url()}">{CONTENT}'


def test_what_a_pipeline_removes_from_the_text_is_not_stored(serve, sitesift):
    (sitesift.directory / "redact.py").write_text(
        "class Redact:\n"
        "    def process_item(self, item):\n"
        "        item.text = item.text.replace('High', '')\n"
        "        return item\n"
    )
    site = serve({"/": CONTENT, "/a": "<p>Low</p>"})
    sitesift.crawl(site.url(), "-s", 'ITEM_PIPELINES={"redact.Redact": 500}')
    assert get_main_content(sitesift, site.url()) is None
    assert "<p>Low</p>" in get_main_content(sitesift, site.url("/a"))
