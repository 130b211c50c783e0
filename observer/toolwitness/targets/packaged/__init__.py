"""Servers as their authors describe them: a registry's server.json, or an MCP bundle."""
