"""Reports, in every format."""
