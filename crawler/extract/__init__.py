"""Extraction of a Page from a response body, independent of the network and of Scrapy."""
