"""Least-privilege settings from an observed run."""
