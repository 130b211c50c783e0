"""An MCP bundle's manifest, as a target."""

import re
from pathlib import Path

from pydantic import Field

from toolwitness.errors import UsageError
from toolwitness.settings import Target
from toolwitness.targets.packaged.inputs import (
    Part,
    Scalar,
    as_text,
    made_up_notice,
    parse,
    stand_in,
)
from toolwitness_policies.json_text import parse_json
from toolwitness_policies.text_file import read_text
from toolwitness_sandbox.spec import HOME

_VARIABLE = re.compile(r"\$\{([^{}]+)\}")
_SETTING = "user_config."
_KNOWN = {
    "HOME": HOME,
    "pathSeparator": "/",
    "/": "/",
    **{name.upper(): f"{HOME}/{name}" for name in ("Desktop", "Documents", "Downloads")},
}


class Launch(Part):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, Scalar] = Field(default_factory=dict)


class Configuration(Launch):
    platform_overrides: dict[str, Launch] = Field(default_factory=dict)


class Server(Part):
    type: str
    entry_point: str = ""
    mcp_config: Configuration = Configuration()


class Setting(Part):
    type: str = "string"
    required: bool = False
    sensitive: bool = False
    default: Scalar | list[Scalar] | None = None


class Manifest(Part):
    name: str
    version: str = ""
    server: Server
    user_config: dict[str, Setting] = Field(default_factory=dict)


def read_manifest(path: Path) -> Target:
    manifest = parse(Manifest, parse_json(path, read_text(path))[0], path, "MCPB manifest")
    server, folder = manifest.server, path.absolute().parent
    override = server.mcp_config.platform_overrides.get("linux", Launch())
    launch = server.mcp_config.model_copy(update=override.model_dump(exclude_unset=True))
    words = [launch.command, *launch.args]
    if server.type == "uv" and not launch.command:
        words = ["uv", "run", "--directory", "${__dirname}", server.entry_point]
    if not words[0]:
        raise UsageError(f"{path} has no server.mcp_config.command.", "Mend the manifest.")
    filler = _Filler(manifest, folder)
    command = tuple(each for word in words for each in filler.fill(word))
    env = {
        name: ",".join(filler.fill(as_text(text)))
        for name, text in launch.env.items()
        if not filler.is_left_unset(as_text(text))
    }
    return Target(
        name=manifest.name,
        command=command,
        directory=str(folder),
        env=env,
        mounts=(str(folder),),
        packages={manifest.name: manifest.version},
        notices=made_up_notice(filler.made_up),
    )


class _Filler:
    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self._settings = {_SETTING + key: each for key, each in manifest.user_config.items()}
        self._known = _KNOWN | {"__dirname": str(folder)}
        self.made_up: list[str] = []

    def is_left_unset(self, text: str) -> bool:
        settings = (self._settings.get(name) for name in _VARIABLE.findall(text))
        return any(each and not each.required and each.default in (None, "") for each in settings)

    def fill(self, text: str) -> list[str]:
        """A setting with several values, alone in a word, gives a word for each."""
        if whole := _VARIABLE.fullmatch(text):
            return self._values(whole)
        return [_VARIABLE.sub(lambda found: ",".join(self._values(found)), text)]

    def _values(self, found: re.Match[str]) -> list[str]:
        if (setting := self._settings.get(found[1])) is None:
            return [self._known.get(found[1], found[0])]
        if setting.default in (None, "", []) or setting.sensitive:
            self.made_up.append(key := found[1].removeprefix(_SETTING))
            return [stand_in(key, setting.type, is_secret=setting.sensitive)]
        assert setting.default is not None
        given = setting.default if isinstance(setting.default, list) else [setting.default]
        return [_VARIABLE.sub(lambda v: self._known.get(v[1], v[0]), as_text(g)) for g in given]
