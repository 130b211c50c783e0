"""From the command line's raw values to the targets that they name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from toolwitness.client.headers import HEADER_NAME
from toolwitness.client.http import LOOPBACK_NAMES
from toolwitness.errors import UsageError
from toolwitness.settings import Target
from toolwitness.targets.config import read_config
from toolwitness.targets.docker_run import from_docker_run
from toolwitness.targets.uv_env_files import with_env_files
from toolwitness.targets.wrappers import unwrap
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.typography import curly_quote, fault_in_name, fault_in_word

Many = Sequence[str] | None


def select_targets(
    *,
    command: Many = None,
    env: Many = None,
    mounts: Many = None,
    workspace: str | Path | None = None,
    expose_credentials: bool = False,
    config: str | Path | None = None,
    servers: Many = None,
    http: str | None = None,
    url: str | None = None,
    headers: Many = None,
    image: str | None = None,
    policy: Policy | None = None,
) -> list[Target]:
    """The command line outranks a client's configuration, and that outranks the policy file."""
    policy = policy or Policy()
    ways = {"a command": command and not image, "--image": image, "--config": config, "--url": url}
    if len(named := [way for way, value in ways.items() if value]) > 1:
        raise UsageError(f"{' and '.join(named)} each name a server.", "Give only one of them.")
    if servers and not config:
        raise UsageError("--server picks from a client's configuration.", "Add --config FILE.")
    if url and (http or env or mounts or workspace):
        remedy = "Leave out --http, --env, --mount and --workspace."
        raise UsageError("--url names a remote server, which is not started here.", remedy)
    if config:
        found = read_config(Path(config), servers or (), expose_credentials=expose_credentials)
    elif url:
        found = [Target(url=url)]
    else:
        found = [_launched(tuple(command or ()), image, policy)]
    if headers and not http and not any(target.url for target in found):
        raise UsageError("--header is for servers that speak HTTP.", "Add --url or --http.")
    if len(found) > 1 and (http or headers):
        raise UsageError("--http and --header are for one server.", "Pick it with --server NAME.")
    shared = Target(
        env=dict(map(parse_variable, env or ())),
        mounts=tuple(
            _existing("--mount", path) for path in (*policy.server.mounts, *(mounts or ()))
        ),
        workspace=_workspace(workspace or policy.server.workspace),
        expose_credentials=expose_credentials,
        http=_cell_url(http) if http else None,
        headers=dict(map(parse_header, headers or ())),
    )
    return [_complete(target, shared, policy) for target in found]


def _launched(command: tuple[str, ...], image: str | None, policy: Policy) -> Target:
    for number, word in enumerate(command, 1):
        _refuse(f"Word {number} of the command", fault_in_word(word))
    if command or image:
        return Target(command=command, image=image)
    if not policy.server.command:
        remedy = "Put its command after --, as in: -- npx -y PACKAGE. Or use --config or --url."
        raise UsageError("No server was named.", remedy)
    return Target(command=policy.server.command, directory=policy.folder)


def _complete(target: Target, shared: Target, policy: Policy) -> Target:
    headers = _checked_headers({**target.headers, **shared.headers})
    if target.url:
        return replace(target, url=checked_url(target.url, target.name or "--url"), headers=headers)
    target = replace(
        target,
        env={**policy.server.env, **target.env, **shared.env},
        expose_credentials=shared.expose_credentials,
    )
    if not target.image:
        target = from_docker_run(with_env_files(unwrap(target)))
    env = {**target.env, **shared.env}
    if any("\0" in text for text in (*target.command, *env, *env.values())):
        raise UsageError("The command or a variable holds a NUL character.", "Remove it.")
    if not target.image and not (target.command and target.command[0]):
        raise UsageError("The server's command is empty.", "Name the program that starts it.")
    return replace(
        target,
        env=env,
        mounts=(*target.mounts, *shared.mounts),
        workspace=shared.workspace or target.workspace,
        http=shared.http,
        headers=headers,
    )


def parse_variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        remedy = "Write --env NAME=VALUE. A made-up value is enough: no request leaves the sandbox."
        raise UsageError(f"--env {name} is not of the form NAME=VALUE.", remedy)
    _refuse(f"--env {name}", fault_in_word(name) or curly_quote(value[:1]))
    return name, value


def parse_header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise UsageError("A --header has no colon.", "Write --header 'NAME: VALUE'.")
    _refuse("--header", curly_quote(name + value.strip()[:1]))
    return name.strip(), value.strip()


def _refuse(what: str, fault: str) -> None:
    if fault:
        raise UsageError.at(what, fault)


def _checked_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise UsageError("A header's name is not valid.", "Write --header 'NAME: VALUE'.")
        if not value.isprintable():
            raise UsageError(f"The header {name} holds a control character.", "Remove it.")
    return {name: value.strip() for name, value in headers.items()}


def _existing(option: str, path: str | Path) -> str:
    absolute = os.path.abspath(os.path.expanduser(path))
    if not os.path.exists(absolute):
        _refuse(f"{option} {path} does not exist", fault_in_name(str(path)))
        remedy = "Check the path."
        if ":" in str(path):
            remedy = "Give only the host's path: it appears at the same path in the sandbox."
        raise UsageError(f"{option} {path} does not exist.", remedy)
    return absolute


def _workspace(path: str | Path | None) -> str | None:
    if path and not os.path.isdir(path := _existing("--workspace", path)):
        raise UsageError(f"--workspace {path} is not a folder.", "Use --mount for a single file.")
    return str(path) if path else None


def checked_url(url: str, option: str) -> str:
    url = url.strip()
    _refuse(option, fault_in_name(url))
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        remedy = "Write it in full, as in http://localhost:8000/mcp"
        raise UsageError(f"{option} does not give an http or https URL.", remedy)
    return url


def _cell_url(url: str) -> str:
    url = checked_url(url, "--http")
    parts = urlsplit(url)
    if parts.scheme != "http" or parts.hostname not in LOOPBACK_NAMES:
        remedy = "Write http://localhost:PORT/PATH. For a server that runs elsewhere, use --url."
        raise UsageError("--http is where the launched server listens in the sandbox.", remedy)
    return url.replace("//0.0.0.0", "//localhost", 1)
