"""A report held against a baseline, thresholds or another report."""
