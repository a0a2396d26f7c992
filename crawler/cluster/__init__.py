"""A master and its workers, on Redis Streams."""
