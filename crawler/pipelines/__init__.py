"""Item pipelines: normalize the text, then write the index."""
