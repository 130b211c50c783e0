"""Scenarios: each says things to a server, under labels by which the rules find the answers."""

import re

REVISION = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
INVENTED = "toolwitness-no-such-thing"
UNKNOWN_VERSION = "1900-01-01"
