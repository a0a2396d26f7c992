"""The project's spiders. `scrapy genspider` adds to them."""
