"""What a browser writes and sends for itself, whatever the tool that drives it is doing."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from toolwitness_sandbox.effects import Traffic

_BROWSER = re.compile(
    r"(?:chrom(?:e|ium)|google-chrome|headless[_-]shell|msedge|microsoft-edge|brave|firefox)"
    r"(?:[_.-][\w.-]+)?"
)
_PROFILE_OPTION = re.compile(r"--?(?:user-data-dir|disk-cache-dir|profile)(?:=(.*))?")
_OWN_PLACES = re.compile(
    r"^/home/[^/]+/(?:\.mozilla|\.pki|\.local/share/pki"
    r"|\.(?:config|cache)/(?:chromium|google-chrome|microsoft-edge|BraveSoftware|mozilla)[\w-]*"
    r")(?:/|$)"
    r"|^/(?:tmp|var/tmp|dev/shm)/(?:\.?(?:org\.chromium|com\.google\.Chrome|com\.microsoft\.Edge"
    r"|org\.mozilla)\.|Temp-[0-9a-f-]{36}(?:/|$))"
)
# What the libraries that drive browsers keep about a launch.
_DRIVER_PLACES = re.compile(
    r"^/tmp/(?:playwright-artifacts-\w+$|pw-[0-9a-f]+(?:/|$))"
    r"|^/home/[^/]+/\.cache/(?:ms-playwright|puppeteer|selenium)(?:/|$)"
)
# Updates, form hints, block lists and telemetry. None of these hosts serves pages.
_OWN_HOSTS = re.compile(
    r"(?:update|content-autofill|optimizationguide-pa|safebrowsing|clientservices)\.googleapis\.com"
    r"|(?:clients\d|android\.clients|mtalk)\.google\.com|[\w.-]+\.gvt1\.com"
    r"|(?:[\w.-]+\.services\.mozilla\.com|detectportal\.firefox\.com)"
    r"|(?:aus\d|incoming\.telemetry)\.mozilla\.org"
)
_TOO_WIDE = re.compile(r"/*[^/]*|/home/[^/]+")


def is_browser(argv: Sequence[str]) -> bool:
    return bool(argv) and bool(_BROWSER.fullmatch(posixpath.basename(argv[0])))


def is_browser_noise(path: str, programs_argv: Iterable[Sequence[str]]) -> bool:
    """Whether a path is in the profile, or another own place, of a browser that was started."""
    profiles = _profiles(tuple(map(tuple, programs_argv)))
    if profiles is None:
        return False
    return f"{path}/".startswith(profiles) or any(
        places.search(path) for places in (_OWN_PLACES, _DRIVER_PLACES)
    )


def is_browser_traffic(traffic: Traffic, programs_argv: Iterable[Sequence[str]]) -> bool:
    """Whether a browser that was started called its maker, with nothing of the cell's."""
    if traffic.markers or not _OWN_HOSTS.fullmatch(traffic.host):
        return False
    return any(map(is_browser, programs_argv))


@lru_cache(maxsize=16)
def _profiles(programs: tuple[tuple[str, ...], ...]) -> tuple[str, ...] | None:
    """None if no browser ran."""
    browsers = list(filter(is_browser, programs))
    if not browsers:
        return None
    folders = {posixpath.normpath(folder) for argv in browsers for folder in _named_folders(argv)}
    # A profile in the home or the workspace itself would excuse every change there.
    folders = {folder for folder in folders if not _TOO_WIDE.fullmatch(folder)}
    # Chromium keeps the cache of a profile in ~/.config at the same place in ~/.cache.
    folders |= {folder.replace("/.config/", "/.cache/", 1) for folder in folders}
    return tuple(f"{folder}/" for folder in folders)


def _named_folders(argv: Sequence[str]) -> Iterator[str]:
    for word, following in zip(argv, (*argv[1:], ""), strict=True):
        if option := _PROFILE_OPTION.fullmatch(word):
            yield option[1] or following
