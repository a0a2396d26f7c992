"""Options, seeds, credentials and the crawl plan, validated before a crawl starts."""
