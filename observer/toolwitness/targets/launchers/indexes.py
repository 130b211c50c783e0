"""The registry settings that a launcher would have, as uv's variables."""

import configparser
import os
import re
from collections.abc import Mapping
from pathlib import Path

from toolwitness.errors import CannotRun

_UV_VARIABLE = re.compile(
    r"UV_(\w*INDEX\w*|FIND_LINKS|EXCLUDE_NEWER|PRERELEASE|RESOLUTION|FORK_STRATEGY|CONSTRAINT"
    r"|OVERRIDE|FROZEN|LOCKED|NO_DEV|NO_GROUP|NO_DEFAULT_GROUPS|NO_SOURCES|OFFLINE|INSECURE_HOST"
    r"|NATIVE_TLS|SYSTEM_CERTS|TORCH_BACKEND)"
)
_FROM_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "constraint": "UV_CONSTRAINT",
    "cert": "SSL_CERT_FILE",
}


def uv_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Those of a server's variables that are meant for its launcher, and choose packages."""
    return {name: value for name, value in env.items() if _UV_VARIABLE.fullmatch(name)}


def has_uv_indexes(env: Mapping[str, str]) -> bool:
    named = any(re.fullmatch(r"UV_(\w*INDEX\w*|FIND_LINKS|CONFIG_FILE)", name) for name in env)
    return named or any(os.path.isfile(folder / "uv/uv.toml") for folder in _settings_folders())


def from_pip(env: Mapping[str, str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """pip's settings, as variables and options of uv."""
    files = [*(folder / "pip/pip.conf" for folder in _settings_folders())]
    files[-1:-1] = [Path("/etc/pip.conf"), Path("~/.pip/pip.conf").expanduser()]
    chosen = env.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser()
    try:
        parser.read([] if chosen == os.devnull else [*files, chosen], "utf-8-sig")
    except (configparser.Error, ValueError) as error:
        raise CannotRun("pip's settings cannot be read.", "Run `pip config list`.") from error
    pairs = [pair for s in ("global", "install") if s in parser for pair in parser.items(s)]
    pairs += [(name[4:], value) for name, value in env.items() if name.startswith("PIP_") and value]
    settings = {name.lower().replace("_", "-"): value for name, value in pairs}
    variables = {
        uv: ("," if pip == "find-links" else " ").join(settings[pip].split())
        for pip, uv in _FROM_PIP.items()
        if settings.get(pip)
    }
    if "UV_EXTRA_INDEX_URL" in variables:  # pip takes the best version of all its indexes.
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    on = [name for name, value in settings.items() if value.lower() in ("1", "true", "yes", "on")]
    return variables, tuple(f"--{name}" for name in ("no-index", "pre") if name in on)


def _settings_folders() -> list[Path]:
    """The user's own is last."""
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    own = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    return [Path(folder).expanduser() for folder in ("/etc", *shared, own)]
