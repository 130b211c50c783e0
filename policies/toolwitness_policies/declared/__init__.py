"""What a server and its operator declare, and where each declaration comes from."""
