"""Baselines: known failures, and the tools as they were."""
