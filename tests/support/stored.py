"""Files that commit 6cfda27 wrote. They stand for what users have stored: never remake them."""

import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).parents[1] / "stored/version-1.tar.xz"


def unpack(folder, name=""):
    """One of its files or folders, or all of them."""
    with tarfile.open(ARCHIVE) as archive:
        wanted = (member for member in archive if Path(member.name).is_relative_to(name))
        archive.extractall(folder, wanted, filter="data")
    return folder / name
