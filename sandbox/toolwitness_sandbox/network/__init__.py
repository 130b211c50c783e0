"""The egress tap: it answers everything that a cell sends, and forwards nothing."""
