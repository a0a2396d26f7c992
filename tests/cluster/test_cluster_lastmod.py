from support.crawling import make_article


def test_a_master_skips_the_pages_whose_lastmod_is_unchanged(serve, sitesift, redis):
    paths = ["/a", "/b", "/c", "/d"]
    site = serve({"/": make_article("/", *paths)} | {path: make_article(path) for path in paths})
    site.pages["/sitemap.xml"] = "".join(
        f"<url><loc>{site.url(path)}</loc><lastmod>2024-03-01</lastmod></url>" for path in paths
    )
    sitesift("crawl", site.url())
    site.log.clear()
    sitesift.start("worker", "--redis", redis.url)
    assert "Skipped 2 pages" in sitesift("crawl", "--redis", redis.url, "--trust-lastmod").stderr
    assert len(set(paths).intersection(site.requested_paths)) == 2
