"""The state sensor: what persists in a cell, compared by meaning."""
