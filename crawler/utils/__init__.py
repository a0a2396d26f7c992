"""Helpers with no knowledge of crawling."""
