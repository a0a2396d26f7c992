"""Administrative operations on an index. None of them uses the network."""
