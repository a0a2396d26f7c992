"""The SQLite catalog: the source of truth, from which the segments are derived."""
