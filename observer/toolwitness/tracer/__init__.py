"""Sees inside Python and Node servers. What it reports is a guide, and never a witness."""
