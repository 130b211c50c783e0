"""Crafted calls: each changes one thing in a call that is known to work."""
