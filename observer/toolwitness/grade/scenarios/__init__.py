"""Scenarios: each says things to a server, under labels by which the rules find the answers."""

INVENTED = "toolwitness-no-such-thing"
UNKNOWN_VERSION = "1900-01-01"
