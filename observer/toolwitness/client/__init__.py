"""A thin MCP client that keeps the raw JSON-RPC messages."""
