"""The worker: a process that owns the namespaces, the tap and the cells.

It serves one observer on its stdin and stdout, and ends, with every cell, when they close.
"""
