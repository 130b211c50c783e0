"""Decides what of the host a program may see, without running any of it."""
