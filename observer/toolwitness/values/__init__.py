"""Values that a JSON Schema allows, and values that it forbids."""
