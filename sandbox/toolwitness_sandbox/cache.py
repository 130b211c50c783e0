"""Where fetched packages and facts about images are kept."""

import os
from pathlib import Path

CACHE_VARIABLE = "TOOLWITNESS_CACHE"


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).expanduser().resolve()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return ((base if base.is_absolute() else Path.home() / ".cache") / "toolwitness").resolve()
