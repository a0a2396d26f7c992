"""What accompanies a request, and what a response or an exception means for its URL."""
