"""Run a program in a sealed cell and report its effects. Knows nothing of MCP or verdicts."""
