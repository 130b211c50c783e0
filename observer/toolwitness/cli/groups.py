"""Options that several commands take together, and what each group is turned into."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolwitness.cli import options
from toolwitness.settings import Settings, Target

if TYPE_CHECKING:
    from toolwitness.finish.output import Output
    from toolwitness_policies.policy.model import Flags, Policy


@dataclass(frozen=True)
class ServerOptions:
    command: options.Command = None
    env: options.Env = None
    env_file: options.EnvFile = None
    mounts: options.Mount = None
    workspace: options.Workspace = None
    image: options.Image = None
    config: options.Config = None
    servers: options.ServerName = None
    http: options.Http = None
    url: options.Url = None
    headers: options.Header = None

    def targets(self, policy: "Policy", *, expose_credentials: bool = False) -> list[Target]:
        from toolwitness.targets.selection import select_targets

        return select_targets(**vars(self), expose_credentials=expose_credentials, policy=policy)


@dataclass(frozen=True)
class PolicyOptions:
    path: options.PolicyPath = None
    profile: options.Profile = None
    allow_host: options.AllowHost = None
    allow_path: options.AllowPath = None
    expect_read_only: options.ExpectReadOnly = None

    def flags(self) -> "Flags":
        from toolwitness_policies.policy.model import Flags

        return Flags(
            hosts=tuple(self.allow_host or ()),
            paths=tuple(self.allow_path or ()),
            read_only=tuple(self.expect_read_only or ()),
        )


@dataclass(frozen=True)
class ReportOptions:
    format: options.OutputFormat = "text"
    verbose: options.Verbose = False
    baseline: options.Baseline = None
    update_baseline: options.UpdateBaseline = False
    fail_on: options.FailOn = "low"
    strict: options.Strict = False
    min_exercised: options.MinExercised = None

    def output(self, out: Path | None = None) -> "Output":
        from toolwitness.finish.output import Output

        return Output(**vars(self), out=out)


@dataclass(frozen=True)
class RunOptions:
    backend: options.Backend = "auto"
    seed: options.Seed = Settings.seed
    jobs: options.Jobs = None
    timeout: options.Timeout = Settings.timeout

    def settings(self, **more: Any) -> Settings:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return Settings(**given, **more)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so it is shown a dataclass parameter as its fields."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            group = groups[name] = parameter.annotation
            flat += [
                parameter.replace(name=each.name, annotation=each.type, default=each.default)
                for each in fields(group)
            ]
        else:
            flat.append(parameter)

    @wraps(command)
    def gather(**given: Any) -> None:
        made = {
            name: group(*(given.pop(each.name) for each in fields(group)))
            for name, group in groups.items()
        }
        command(**given, **made)

    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather
