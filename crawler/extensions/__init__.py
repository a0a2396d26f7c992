"""Scrapy extensions: the crawl session, its progress and summary, and feeds."""
