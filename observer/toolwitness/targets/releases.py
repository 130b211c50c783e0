"""Which release a server's command names, and the same command for another."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from toolwitness.errors import LeftOut
from toolwitness.settings import Target

_SPEC = re.compile(
    r"(?P<start>(?:--[\w-]+=)?(?P<name>@?\w[\w./-]*)(?:\[.*\])?)\s*(?P<pin>[@=<>~!][^:/]*)?"
)
_IMAGE_PIN = re.compile(r"(?::[^/:@]*)?(?:@.*)?$")
_PYTHON_LAUNCHERS = ("uv", "uvx", "pipx")
_PIN_IT = "Pin the version that you trust, or give the bundle of its audit to --from."


def at_release(target: Target, package: str, version: str | None) -> Target:
    """`package` is what the command fetches. Without a version, the newest. Raises LeftOut."""
    if target.image:
        image = _IMAGE_PIN.sub("", target.image, count=1)
        if not version and target.image in (image, f"{image}:latest"):
            raise LeftOut("Its image is not pinned, so no earlier release is known.", _PIN_IT)
        return replace(target, image=f"{image}:{version or 'latest'}", pull=not version)
    name = canonicalize_name(package.partition(" ")[0])
    specs = (_SPEC.fullmatch(word) for word in target.command)
    own = [(n, s) for n, s in enumerate(specs) if n and s and canonicalize_name(s["name"]) == name]
    if not own:
        remedy = "Audit the version that you trust with --out, and give that bundle to --from."
        raise LeftOut("Its command fetches no release from a registry.", remedy)
    place, spec = next((each for each in own if each[1]["pin"]), own[0])
    if not version and spec["pin"] in (None, "@latest"):
        raise LeftOut("It is not pinned, so any start may take a new release.", _PIN_IT)
    if PurePosixPath(target.command[0]).name in _PYTHON_LAUNCHERS:
        # A bare name would be the version that `uv tool install` has put here.
        pin = f"=={version}" if version else "" if "pipx" in target.command[0] else "@latest"
    else:
        pin = f"@{version or 'latest'}"
    words = (*target.command[:place], spec["start"] + pin, *target.command[place + 1 :])
    return replace(target, command=words)
