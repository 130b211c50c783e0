"""The command that repeats a finding."""

import glob
import os
from pathlib import Path

from toolwitness.audit.result import Audit
from toolwitness.review.baseline import SOURCE_PREFIX
from toolwitness.secrets.shapes import PLACEHOLDER
from toolwitness.settings import Settings, Target
from toolwitness.text.escape import shell_word
from toolwitness_policies.policy.model import ServerSection
from toolwitness_policies.policy.tool_names import names_in, unmatched
from toolwitness_policies.report import Claim

Option = tuple[str, str | None]

_REMOTE = ("remote_calls", "remote_writes", "remote_probes")
_RUN_SETTINGS = ("backend", "seed", "timeout", "late", "no_trace", *_REMOTE)


def repeat_command(audit: Audit, claim: Claim, bundle: Path | None = None) -> str:
    """For a POSIX shell. The audit must be masked: each secret is then read from a variable."""
    in_baseline = claim.source.startswith(SOURCE_PREFIX)
    if bundle is not None and claim.id.isprintable() and not in_baseline:
        words = [str(bundle), claim.id]
        guard = ["--"] if any(word.startswith("-") for word in words) else []
        remote = [_option(*each) for each in _remote_options(audit)]
        return " ".join(["toolwitness replay", *remote, *guard, *map(shell_word, words)])
    tools = audit.settings.tools if claim.tool is None else (_glob_for(claim.tool),)
    options: list[Option] = [("--tool", tool) for tool in tools]
    is_elsewhere = bool(audit.target.command) and audit.target.directory != os.getcwd()
    if in_baseline:
        baseline = claim.source.removeprefix(SOURCE_PREFIX)
        options.append(("--baseline", os.path.abspath(baseline) if is_elsewhere else baseline))
    options += _policy_options(audit) + _run_options(audit.settings)
    command = spell_audit(options, audit.target, audit.policy.server)
    return f"(cd {shell_word(audit.target.directory)} && {command})" if is_elsewhere else command


def spell_audit(options: list[Option], target: Target, in_policy: ServerSection) -> str:
    """With the options for whatever of the target the policy does not hold."""
    options = options + _target_options(target, in_policy)
    words = ["toolwitness audit", *(_option(flag, value) for flag, value in options)]
    if command := _docker_run(target) + target.command:
        words += ["--", *map(_word, command)]
    return " ".join(words)


def _docker_run(target: Target) -> tuple[str, ...]:
    """An image's entrypoint and working directory can be given in no other way."""
    given = {"--entrypoint": target.entrypoint, "--workdir": target.workdir}
    options = [f"{flag}={value}" for flag, value in given.items() if value is not None]
    return ("docker", "run", "-i", *options, target.image) if target.image and options else ()


def _glob_for(tool: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in glob.escape(tool))


def _option(flag: str, value: str | None) -> str:
    if value is None:
        return flag
    # A tool's name is the server's text, so nothing in it may become a variable.
    word = shell_word(value) if flag == "--tool" else _word(value)
    return f"{flag}{'=' if value.startswith('-') else ' '}{word}"


def _word(text: str) -> str:
    pieces = enumerate(PLACEHOLDER.split(text))
    quoted = (f'"${piece}"' if index % 2 else shell_word(piece) for index, piece in pieces if piece)
    return "".join(quoted) or "''"


def _policy_options(audit: Audit) -> list[Option]:
    policy = audit.policy
    options: list[Option] = [("--policy", policy.origin)] if policy.origin else []
    if policy.extends != "default":
        options.append(("--profile", policy.extends))
    options += [("--allow-host", host) for host in policy.flags.hosts]
    options += [("--allow-path", path) for path in policy.flags.paths]
    others = unmatched(policy, names_in(audit.trace.tools))
    return options + [("--expect-read-only", g) for g in policy.flags.read_only if g not in others]


def _target_options(target: Target, in_policy: ServerSection) -> list[Option]:
    options: list[Option] = [
        ("--env", f"{name}={value}")
        for name, value in target.env.items()
        if in_policy.env.get(name) != value
    ]
    options += [("--mount", path) for path in target.mounts if path not in in_policy.mounts]
    options += [("--header", f"{name}: {value}") for name, value in target.headers.items()]
    single = {
        "--workspace": target.workspace if target.workspace != in_policy.workspace else None,
        "--image": None if _docker_run(target) else target.image,
        "--http": target.http,
        "--url": target.url,
    }
    options += [(flag, value) for flag, value in single.items() if value]
    return options + ([("--expose-credentials", None)] if target.expose_credentials else [])


def _remote_options(audit: Audit) -> list[Option]:
    if not audit.target.url:
        return []
    allowed = [each for each in _run_options(audit.settings) if each[0].startswith("--remote-")]
    return [("--url", audit.target.url), *(allowed or [("--remote-calls", None)])]


def _run_options(settings: Settings) -> list[Option]:
    default = Settings()
    options: list[Option] = []
    for name in _RUN_SETTINGS:
        if (value := getattr(settings, name)) != getattr(default, name):
            options.append((f"--{name.replace('_', '-')}", None if value is True else str(value)))
    return options
