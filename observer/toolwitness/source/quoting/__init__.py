"""A tool's own code and what it uses, without the comments and names that its author chose."""
