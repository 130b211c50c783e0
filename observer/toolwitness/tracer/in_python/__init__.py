"""Runs in the server's interpreter, as `_toolwitness`, with the standard library alone."""
