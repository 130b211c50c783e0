"""Finding arguments that make a tool do real work."""
