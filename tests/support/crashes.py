"""Tells a fault of our own from an error that was foreseen."""


def has_crashed(output):
    return "Traceback" in output or "toolwitness itself failed" in output
