"""Query parsing, matching, ranking and highlighting."""
