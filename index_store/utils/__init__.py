"""Helpers that do not depend on the index format."""
