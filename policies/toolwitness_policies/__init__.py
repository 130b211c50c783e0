"""Declarations, policies, and the pure rules that turn a trace into verdicts."""
