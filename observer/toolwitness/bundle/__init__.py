"""The evidence bundle: a stored audit that others can verify, judge again and compare."""
