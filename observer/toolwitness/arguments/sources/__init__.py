"""Where proposals for a value come from."""
