"""Findings and doubts that several rules share."""
