"""The Docker backend: the same worker, in a container."""
