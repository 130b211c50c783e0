"""A benchmark bank: items whose labels were observed, and the scoring of answers to them."""
