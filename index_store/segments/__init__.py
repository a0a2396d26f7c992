"""The inverted index: immutable, memory-mapped arrays that Whoosh can read too."""
