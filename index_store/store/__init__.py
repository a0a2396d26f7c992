"""The index directory: file names, the write lock, atomic writes and the manifest."""
