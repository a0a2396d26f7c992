"""Scrapy's scheduler on the frontier, and following each request to its result."""

from crawler.scheduler.scheduler import FrontierScheduler, get_scheduler

__all__ = ["FrontierScheduler", "get_scheduler"]
