"""Grades a server against the MCP specification: scenarios record, rules judge the recordings."""
