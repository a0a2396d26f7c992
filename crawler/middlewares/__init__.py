"""Downloader and spider middlewares, one rule each."""
