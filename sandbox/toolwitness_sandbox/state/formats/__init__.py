"""Compares two versions of a file by meaning, one format to a module."""
