"""What to fetch next, and the outcome of each URL. `Frontier` is the interface; no Scrapy here."""
