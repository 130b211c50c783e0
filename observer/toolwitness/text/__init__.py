"""Text for a reader, whatever shows it."""
