"""`docker run -i ... IMAGE` as a command means `--image IMAGE`."""

import os
import platform
import re
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from toolwitness.errors import UsageError
from toolwitness.secrets.decoys import SecretFilter
from toolwitness.secrets.env_file import read_env_file
from toolwitness.settings import Target
from toolwitness.targets.launchers.options import Options, read_options
from toolwitness_sandbox.spec import WORKSPACE

# Most only confine or label the container, and a cell has bounds of its own.
_RUN_OPTIONS = """
    --env,-e= --env-file= --volume,-v= --mount= --workdir,-w= --entrypoint= --pull= --platform=
    --rm --interactive,-i --tty,-t --init --detach,-d --privileged --read-only --quiet,-q
    --publish-all,-P --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust
    --use-api-socket --replace --publish,-p= --user,-u= --label,-l= --memory,-m= --hostname,-h=
    --attach,-a= --cpu-shares,-c= --name= --network,--net= --network-alias= --add-host= --dns=
    --dns-search= --dns-option= --expose= --ip= --link= --cap-add= --cap-drop= --security-opt=
    --cpus= --cpuset-cpus= --cpu-quota= --cpu-period= --memory-swap= --memory-reservation=
    --pids-limit= --ulimit= --shm-size= --tmpfs= --device= --gpus= --group-add= --userns= --ipc=
    --pid= --uts= --cgroupns= --runtime= --restart= --stop-signal= --stop-timeout= --sysctl=
    --log-driver= --log-opt= --label-file= --annotation= --cidfile= --health-cmd=
    --health-interval= --health-retries= --health-timeout= --health-start-period=
"""
# Another engine, chosen with --host or --context, may have another image under the same name.
_ENGINE_OPTIONS = "--config= --log-level,-l= --debug,-D"


def from_docker_run(target: Target) -> Target:
    """Any other command is returned as it is."""
    if not target.command or PurePosixPath(target.command[0]).name not in ("docker", "podman"):
        return target
    words = read_options("docker", target.command[1:], _ENGINE_OPTIONS).rest
    words = words[1:] if words[:1] == ("container",) else words
    if words[:1] != ("run",):
        remedy = "Use --image REF, or the server's own command."
        raise UsageError("Of Docker's commands, only `docker run` can be audited.", remedy)
    options = read_options("docker run", words[1:], _RUN_OPTIONS)
    if not options.rest:
        raise UsageError("`docker run` names no image.", "Put the image after its options.")
    _check_platform(options.last("--platform"))
    secrets = SecretFilter(keep=target.expose_credentials)
    result = replace(
        target,
        image=options.rest[0],
        command=options.rest[1:],
        entrypoint=options.last("--entrypoint"),
        workdir=options.last("--workdir"),
        pull=options.last("--pull") in ("always", "newer"),
        env=_variables(options, target, secrets),
    )
    result = _with_volumes(result, _volumes(options))
    return replace(result, notices=(*result.notices, *secrets.notices()))


def _variables(options: Options, target: Target, secrets: SecretFilter) -> dict[str, str]:
    env = dict(target.env)
    for name in options.all("--env-file"):
        listed = read_env_file(Path(target.directory, name))
        env.update({key: secrets.value(key, value) for key, value in listed.items()})
    for text in options.all("--env"):
        name, equals, value = text.partition("=")
        if equals:
            env[name] = value
        elif name not in env and (found := secrets.inherited(name)) is not None:
            env[name] = found
    return env


def _check_platform(wanted: str | None) -> None:
    machine = platform.machine().lower()
    own = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
    if wanted and not {own, machine}.intersection(wanted.split("/")):
        cause = f"--platform {wanted} names another image than this machine's, linux/{own}."
        raise UsageError(cause, "Leave it out, or audit on such a machine.")


def _volumes(options: Options) -> list[tuple[str, str]]:
    """Pairs of a source and a place in the container."""
    pairs = []
    for text in options.all("--volume"):
        if found := re.match(r"(.+?):(/[^:]*)", text):
            pairs.append((found[1], found[2]))
    for text in options.all("--mount"):
        fields = dict(part.partition("=")[::2] for part in text.split(","))
        source = fields.get("source") or fields.get("src")
        destination = fields.get("target") or fields.get("dst") or fields.get("destination")
        if source and destination and fields.get("type") == "bind":
            pairs.append((source, destination))
    return [(source, place) for source, place in pairs if source.startswith(("/", ".", "~"))]


def _with_volumes(target: Target, volumes: list[tuple[str, str]]) -> Target:
    """A mount keeps its host path, so whatever names the container's path is rewritten."""
    sources = {destination.rstrip("/") or "/": source for source, destination in volumes}
    paths = {
        destination: os.path.abspath(os.path.join(target.directory, os.path.expanduser(source)))
        for destination, source in sources.items()
    }
    if os.path.isdir(paths.get(WORKSPACE, "")):
        target = replace(target, workspace=paths.pop(WORKSPACE))
    usable = [d for d, p in paths.items() if d != "/" and (os.path.isdir(p) or os.path.isfile(p))]
    # One pass, innermost first: a volume may lie in another, or in another's host path.
    choices = "|".join(map(re.escape, sorted(usable, key=len, reverse=True))) or "(?!)"
    place = re.compile(rf"(?<![\w.-])(?:{choices})(?![\w.-])")
    named = place.findall("\n".join((*target.command, *target.env.values())))
    mounted = [d for d in usable if d in named or paths[d] == d]
    left = [f"The volume {sources[d]} was not mounted at {d}." for d in paths if d not in mounted]
    rewritten = partial(place.sub, lambda found: paths[found[0]])
    return replace(
        target,
        mounts=(*target.mounts, *(paths[destination] for destination in mounted)),
        covered=tuple(place for place, path in paths.items() if place != path),
        command=tuple(map(rewritten, target.command)),
        env={name: rewritten(value) for name, value in target.env.items()},
        notices=(*target.notices, *left),
    )
