"""From what the user named to a running server."""
