"""Text analysis, shared by indexing, queries, highlighting and Whoosh."""

ANALYSIS_VERSION = 2
"""Raise this whenever the tokens or terms of any text change, so that indexes are rebuilt."""
