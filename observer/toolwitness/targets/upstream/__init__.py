"""Replies for the simulated upstream, from a policy and the files that it names."""
