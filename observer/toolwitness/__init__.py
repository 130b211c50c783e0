"""Check what an MCP server's tools declare against what they really do."""
