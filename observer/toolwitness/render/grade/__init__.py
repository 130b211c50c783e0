"""A grade in each format."""
