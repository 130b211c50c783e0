"""From the command line's raw values to the targets that they name."""

import os
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from toolwitness.client.headers import HEADER_NAME
from toolwitness.client.http import LOOPBACK_NAMES
from toolwitness.errors import UsageError
from toolwitness.secrets.decoys import SecretFilter
from toolwitness.secrets.env_file import read_env_file
from toolwitness.settings import Target
from toolwitness.targets.config import read_config
from toolwitness.targets.docker_run import from_docker_run
from toolwitness.targets.installed import Installed, installed_servers
from toolwitness.targets.uv_env_files import with_env_files
from toolwitness.targets.wrappers import unwrap
from toolwitness_policies.policy.model import Policy
from toolwitness_policies.policy.tool_names import check_servers
from toolwitness_policies.typography import curly_quote, fault_in_name, fault_in_word

Many = Sequence[str] | None


def select_targets(
    *,
    command: Many = None,
    env: Many = None,
    env_file: str | Path | None = None,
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
    if url and (http or env or env_file or mounts or workspace):
        remedy = "Leave out --http, --env, --env-file, --mount and --workspace."
        raise UsageError("--url names a remote server, which is not started here.", remedy)
    if config:
        found = read_config(Path(config), servers or (), expose_credentials=expose_credentials)
    elif url:
        found = [Target(url=url)]
    else:
        found = [_launched(tuple(command or ()), image, policy)]
    if not servers:
        check_servers(policy, [target.name for target in found])
    if headers and not http and not any(target.url for target in found):
        raise UsageError("--header is for servers that speak HTTP.", "Add --url or --http.")
    if len(found) > 1 and (http or headers):
        raise UsageError("--http and --header are for one server.", "Pick it with --server NAME.")
    shared = _shared(policy, env, env_file, mounts, workspace, expose_credentials)
    shared = replace(shared, http=http, headers=dict(map(parse_header, headers or ())))
    return [_complete(target, shared, policy) for target in found]


def select_installed(
    *,
    env: Many,
    env_file: str | Path | None,
    mounts: Many,
    workspace: str | Path | None,
    servers: Many,
    expose_credentials: bool,
    policy: Policy,
    **others: object,
) -> list[Installed]:
    if any(others.values()):
        remedy = "Leave out the command, --config, --image, --url, --http and --header."
        raise UsageError("--installed names the servers itself.", remedy)
    shared = _shared(policy, env, env_file, mounts, workspace, expose_credentials)
    complete = partial(_complete, shared=shared, policy=policy)
    found = installed_servers(servers or (), complete, expose_credentials=expose_credentials)
    if not servers:
        check_servers(policy, [server.name for server in found])
    return found


def _shared(
    policy: Policy,
    env: Many,
    env_file: str | Path | None,
    mounts: Many,
    workspace: str | Path | None,
    expose_credentials: bool,
) -> Target:
    """What the command line gives every server."""
    given = dict(map(parse_variable, env or ()))
    from_file, notices = _screened(env_file, given, expose_credentials)
    return Target(
        env=from_file | given,
        mounts=tuple(
            _existing("--mount", path) for path in (*policy.server.mounts, *(mounts or ()))
        ),
        workspace=_workspace(workspace or policy.server.workspace),
        expose_credentials=expose_credentials,
        notices=notices,
    )


def _screened(
    env_file: str | Path | None, outranking: Container[str], expose_credentials: bool
) -> tuple[dict[str, str], tuple[str, ...]]:
    secrets = SecretFilter(keep=expose_credentials)
    listed = read_env_file(Path(env_file).expanduser()) if env_file else {}
    variables = {k: secrets.value(k, text) for k, text in listed.items() if k not in outranking}
    return variables, secrets.notices()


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
    if policy.servers and target.name not in policy.servers:
        notice = f"The policy has no section for {target.name}, so only its shared keys apply."
        target = replace(target, notices=(*target.notices, notice))
    if target.url:
        return replace(target, url=checked_url(target.url, target.name or "--url"), headers=headers)
    env = {**policy.server.env, **target.env, **shared.env}
    from_file, notices = _screened(policy.server.env_file, env, shared.expose_credentials)
    target = replace(
        target,
        env=from_file | env,
        expose_credentials=shared.expose_credentials,
        notices=(*target.notices, *shared.notices, *notices),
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
        http=_cell_url(http) if (http := shared.http or target.http) else None,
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
