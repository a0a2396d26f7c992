"""Conversion of a stored page to Markdown. It needs no catalog and no network."""
