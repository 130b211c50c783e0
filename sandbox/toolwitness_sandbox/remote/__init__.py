"""The observer's side of a worker. It needs only a byte stream, and imports on any system."""
