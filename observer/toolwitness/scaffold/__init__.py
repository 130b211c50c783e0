"""A policy file, written from an observed run."""
