"""The exact packages that uv chose, as the text of a pylock.toml."""

import json
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_PATH = re.compile(r"""\bpath = ("(?:\\.|[^"\\])*"|'[^']*')""")
_FILE_URL = re.compile(r'\burl = "file://([^"]*)"')
_PACKAGE = "\n[[packages]]\n"


@dataclass(frozen=True)
class Lock:
    text: str
    """It is the same wherever it was written, so it can be a key."""

    @classmethod
    def read(cls, file: Path, mirror: Path) -> "Lock":
        def absolute(found: re.Match[str]) -> str:
            path = os.path.normpath(file.parent / tomllib.loads(found[0])["path"])
            return f"path = {json.dumps(path.removeprefix(str(mirror)), ensure_ascii=False)}"

        text = re.sub(r"(?m)^#.*\n", "", file.read_text("utf-8"))
        return cls(_PATH.sub(absolute, text.replace(mirror.as_uri(), "file://")))

    @property
    def packages(self) -> list[dict[str, Any]]:
        return list(tomllib.loads(self.text).get("packages", ()))

    @property
    def paths(self) -> list[str]:
        """The files and folders of this machine that it installs from."""
        paths = [tomllib.loads(found[0])["path"] for found in _PATH.finditer(self.text)]
        return [*paths, *map(unquote, _FILE_URL.findall(self.text))]

    @property
    def local_names(self) -> list[str]:
        return [package["name"] for package in self.packages if "directory" in package]

    def over(self, base: "Lock") -> "Lock":
        """With those packages of `base` that it does not have itself."""
        own = {package["name"] for package in self.packages}
        head, *blocks = base.text.replace("\npackages = []", "").split(_PACKAGE)
        kept = [b for b, p in zip(blocks, base.packages, strict=True) if p["name"] not in own]
        return Lock(_PACKAGE.join([head, *kept, *self.text.split(_PACKAGE)[1:]]))

    def released(self, name: str) -> str:
        """The day of a package's last upload, if its index tells."""
        own = (package for package in self.packages if package["name"] == name)
        files = (
            f for package in own for f in (*package.get("wheels", ()), package.get("sdist", {}))
        )
        return max((str(file.get("upload-time", ""))[:10] for file in files), default="")
