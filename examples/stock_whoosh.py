"""Search a sitesift index with stock Whoosh.

    python examples/stock_whoosh.py ['"hong kong"' [site-index]]

Whoosh unpickles its table of contents, so open only an index that you trust.
"""

import sys

from whoosh.index import open_dir
from whoosh.qparser import QueryParser

query = sys.argv[1] if len(sys.argv) > 1 else '"hong kong"'
directory = sys.argv[2] if len(sys.argv) > 2 else "site-index"

ix = open_dir(f"{directory}/whoosh")
with ix.searcher() as searcher:
    for hit in searcher.search(QueryParser("body", ix.schema).parse(query)):
        print(hit["url"], hit["title"])
