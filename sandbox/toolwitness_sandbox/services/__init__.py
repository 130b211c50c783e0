"""Real services, each in a sealed cell of its own beside the cell that uses it."""
