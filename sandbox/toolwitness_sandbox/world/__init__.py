"""The files that a cell starts with: projects to work in, and decoys around them."""
