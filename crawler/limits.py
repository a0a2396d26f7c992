"""A URL that exceeds one of these limits is dropped with a reason, and the crawl continues."""

MAX_PAGE_BYTES = 32 * 2**20
"""After decompression. The default of DOWNLOAD_MAXSIZE."""
LARGE_FORMAT_FACTOR = 4
"""A sitemap, or a format that the registry marks so, may be this many times larger than a page."""
MAX_UNPACKED_BYTES = 256 * 2**20
"""Of all the members of an office file or an EPUB."""
MAX_UNPACKED_MARKUP_BYTES = 64 * 2**20
"""Of its XML members, whose parsed trees take several times their size in memory."""
MAX_ROBOTS_BYTES = 2**20
"""RFC 9309 requires parsing at least 500 KiB. The rest is ignored."""
MAX_LINKS = 250_000
MAX_HTML_DEPTH = 10_000
"""Of open elements. The parser's time is quadratic in it; browsers flatten a tree at 512."""
MAX_UNCLOSED_FORMATTING_TAGS = 1_000
"""Of tags such as <b> and <font> with distinct attributes, which each paragraph reopens."""
MAX_URL_LENGTH = 8_000
"""The default of URLLENGTH_LIMIT."""
MAX_REDIRECTS = 20
"""The default of REDIRECT_MAX_TIMES."""
MAX_SITEMAPS = 50_000
MAX_SITEMAP_NESTING = 20
MAX_PREFETCHED = 20_000
"""How many URLs may be requested ahead of the traversal, and wait in memory."""
MAX_REPLACEMENTS = 100
"""How many times middlewares may reschedule one request, beyond RETRY_TIMES."""
MAX_EXTRACT_SECONDS = 30
MAX_RENDER_SECONDS = 30
MAX_WAIT_SECONDS = 600
"""The maximum Retry-After delay that is honored."""
