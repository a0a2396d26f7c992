"""The commands that do not import the crawler."""
