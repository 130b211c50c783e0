"""The registry's server.json, as a target."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from toolwitness.errors import UsageError
from toolwitness.secrets.names import names_a_secret
from toolwitness.settings import Target
from toolwitness.targets.packaged import archive, mcpb
from toolwitness.targets.packaged.inputs import (
    Part,
    Scalar,
    as_text,
    made_up_notice,
    parse,
    stand_in,
)
from toolwitness_policies.trace import JsonObject

_RUNTIMES = {"npm": "npx", "pypi": "uvx", "mcpb": "", "oci": "docker"}
"""In the order of preference. An image needs an engine."""
_VARIABLE = re.compile(r"\{([^{}]+)\}")


class _Part(Part):
    # Entries from before September 2025 spell their keys in snake case.
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Input(_Part):
    type: str = "positional"
    name: str = ""
    value_hint: str = ""
    value: Scalar | None = None
    default: Scalar | None = None
    choices: tuple[Scalar, ...] = ()
    format: str = "string"
    is_required: bool = False
    is_secret: bool = False
    variables: dict[str, "Input"] = Field(default_factory=dict)


class Transport(_Part):
    type: str = "stdio"
    url: str = ""
    headers: tuple[Input, ...] = ()
    variables: dict[str, Input] = Field(default_factory=dict)


class Package(_Part):
    registry_type: str
    identifier: str
    version: str = ""
    registry_base_url: str = ""
    file_sha256: str = ""
    runtime_hint: str = ""
    transport: Transport = Transport()
    runtime_arguments: tuple[Input, ...] = ()
    package_arguments: tuple[Input, ...] = ()
    environment_variables: tuple[Input, ...] = ()


class Entry(_Part):
    name: str
    packages: tuple[Package, ...] = ()
    remotes: tuple[Transport, ...] = ()


def is_entry(document: JsonObject) -> bool:
    lists = (document.get("packages"), document.get("remotes"))
    return "/" in str(document.get("name")) and any(isinstance(each, list) for each in lists)


def read_entry(path: Path, document: JsonObject, names: Sequence[str]) -> list[Target]:
    """One package, unless `names` pick others by their type, or `remote`."""
    entry = parse(Entry, document, path, "server.json")
    firsts = {each.registry_type: each for each in reversed(entry.packages)}
    ways: dict[str, Package | Transport] = {k: firsts[k] for k in _RUNTIMES if k in firsts}
    default = [*ways][:1]
    if entry.remotes:
        ways["remote"] = entry.remotes[0]
    if not (chosen := [*names] or default) or not ways.keys() >= {*chosen}:
        unknown = [repr(kind) for kind in firsts if kind not in _RUNTIMES]
        types = f", only of the type {', '.join(unknown)}" * bool(unknown)
        cause = f"has nothing called {', '.join(names)}"
        cause = cause if names else f"has no package to start here{types}"
        remedy = f"--server takes: {', '.join(ways)}. A remote server is contacted only then."
        kinds = f"A server.json needs a package of one of these types: {', '.join(_RUNTIMES)}."
        raise UsageError(f"{path} {cause}.", remedy if ways else kinds)
    others = ", ".join(name for name in ways if name not in chosen)
    notices = (f"Not audited, unless --server names them: {others}.",) if others else ()
    targets = []
    for name in dict.fromkeys(chosen):
        filler, way = _Filler(), ways[name]
        target = filler.launch(way) if isinstance(way, Package) else filler.remote(way)
        said = (*target.notices, *made_up_notice(filler.made_up), *notices)
        title = f"{entry.name} ({name})" if chosen[1:] else entry.name
        targets.append(replace(target, name=title, notices=said))
    return targets


class _Filler:
    def __init__(self) -> None:
        self.made_up: list[str] = []

    def remote(self, remote: Transport) -> Target:
        if _VARIABLE.search(url := self._text(remote.url, _with_values(remote.variables))):
            raise UsageError(f"The address {url} has a part to fill in.", "Give it with --url.")
        return Target(url=url)

    def launch(self, package: Package) -> Target:
        if package.registry_type == "mcpb":
            if not package.file_sha256:
                cause = f"The bundle {package.identifier} has no fileSha256."
                raise UsageError(cause, "Add it, or give the bundle's file to --config.")
            folder = archive.fetch(package.identifier, package.file_sha256)
            return mcpb.read_manifest(folder / "manifest.json")
        inputs = (*package.environment_variables, *package.package_arguments)
        named = {key: each for each in inputs for key in (each.name.lstrip("-"), each.value_hint)}
        in_url = [named[key] for key in _VARIABLE.findall(package.transport.url) if key in named]
        return Target(
            command=(*self._launcher(package), *self._words(package.package_arguments, in_url)),
            env=self._pairs(package.environment_variables, in_url),
            http=self._text(package.transport.url, named) or None,
            headers=self._pairs(package.transport.headers, []),
        )

    def _launcher(self, package: Package) -> list[str]:
        runtime, name = _RUNTIMES[package.registry_type], package.identifier
        own = package.runtime_arguments if package.runtime_hint in ("", runtime) else []
        words = self._words(own, [])
        if name.startswith("-"):
            raise UsageError(f"{name} is not the name of a package.", "Mend the server.json.")
        if runtime == "docker":
            is_tagged = not package.version or re.search(r"[:@][^/]*$", name)
            words = [word for word in words if word != "run"]
            return ["docker", "run", *words, name if is_tagged else f"{name}:{package.version}"]
        # A stranger may have the same name in the public registry.
        if (base := package.registry_base_url) and not re.search("npmjs|pypi", base):
            words.append(f"--{'registry' if runtime == 'npx' else 'default-index'}={base}")
        is_whole = not package.version or any(word.startswith("--from") for word in words)
        return [runtime, *words, name if is_whole else f"{name}@{package.version}"]

    def _words(self, arguments: Sequence[Input], needed: Sequence[Input]) -> list[str]:
        words = []
        for each in arguments:
            if each.type != "named":
                words += [self._value(each)] * _is_passed(each, needed)
            elif not each.name:
                raise UsageError("A named argument has no name.", "Mend the server.json.")
            elif each.format == "boolean":  # A switch takes no value.
                words += [each.name] * (_is_passed(each, needed) and self._value(each) == "true")
            elif _is_passed(each, needed):
                words += filter(None, (each.name, self._value(each)))
        return words

    def _pairs(self, inputs: Sequence[Input], needed: Sequence[Input]) -> dict[str, str]:
        return {each.name: self._value(each) for each in inputs if _is_passed(each, needed)}

    def _value(self, given: Input, name: str = "") -> str:
        name = name or given.name or given.value_hint
        known = next(
            (v for v in (given.value, given.default, *given.choices) if v is not None), None
        )
        is_secret = given.is_secret or names_a_secret(name)
        if known is not None and (given.variables or not is_secret):
            return self._text(as_text(known), given.variables)
        self.made_up.append(name or "an argument")
        return stand_in(name, given.format, is_secret=is_secret)

    def _text(self, text: str, variables: dict[str, Input]) -> str:
        return _VARIABLE.sub(
            lambda v: self._value(variables[v[1]], v[1]) if v[1] in variables else v[0], text
        )


def _is_passed(given: Input, needed: Sequence[Input]) -> bool:
    has_value = given.value is not None or given.default not in (None, "")
    return given.is_required or has_value or given in needed


def _with_values(variables: dict[str, Input]) -> dict[str, Input]:
    """A made-up part of a real address would lead to somebody else."""
    return {
        name: each
        for name, each in variables.items()
        if (each.value or each.default) and not (each.is_secret or names_a_secret(name))
    }
