"""The search page, the JSON API and the server that `sitesift serve` runs."""
