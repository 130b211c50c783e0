"""The rules, by section: pure checks over a recording."""
