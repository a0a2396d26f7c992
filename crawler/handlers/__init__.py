"""Download handlers, and the downloader that reports to the scheduler."""
