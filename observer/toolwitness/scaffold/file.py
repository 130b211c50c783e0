"""Putting the policy on disk."""

import os
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness.outputs import is_read_only, replace_file


def check_output(path: Path, force: bool) -> None:
    """Raises UsageError if the file cannot be written, or is not to be replaced."""
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder.", "Name a file with --output.")
    if os.path.lexists(path) and not force:
        raise UsageError(f"{path} exists.", "Name another file with --output, or add --force.")
    if is_read_only(path):
        raise UsageError(f"{path} is read-only.", "Name another file with --output.")
    if not os.access(path.absolute().parent, os.W_OK):
        raise UsageError(f"{path} cannot be written.", "Check that its folder exists and is yours.")


def write_policy(path: Path, text: str, force: bool) -> None:
    check_output(path, force)  # Again, since a run takes a while.
    try:
        replace_file(path, text.encode())
    except OSError as error:
        remedy = "Name another file with --output."
        raise UsageError(f"{path} cannot be written: {error.strerror}.", remedy) from None
