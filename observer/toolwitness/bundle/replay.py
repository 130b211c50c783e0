"""Which claim of a bundle a replay is about, and what it may run for that."""

import difflib
import os
import shlex
from dataclasses import replace
from pathlib import Path

from toolwitness.audit.result import Audit
from toolwitness.errors import UsageError
from toolwitness.settings import Settings, Target
from toolwitness.targets.identity import public_url
from toolwitness.targets.selection import Many, checked_url, parse_header, parse_variable
from toolwitness_policies.report import Claim


def find_claim(audit: Audit, claim_id: str) -> Claim:
    claims = {claim.id: claim for claim in audit.report.claims}
    if claim_id in claims:
        return claims[claim_id]
    violated = [claim.id for claim in claims.values() if claim.verdict == "VIOLATES"]
    near = difflib.get_close_matches(claim_id, claims, n=3) or violated[:10]
    remedy = f"It has {', '.join(near)}." if near else "`toolwitness report -v` lists its claims."
    raise UsageError(f"The bundle has no claim {claim_id}.", remedy)


def target_for(audit: Audit, command: Many, env: Many, header: Many) -> Target:
    # A bundle is someone else's file: it must not be able to ask for the user's credentials.
    target = replace(audit.target, expose_credentials=False)
    if command:
        target = replace(target, command=tuple(command), url=None, directory=str(Path.cwd()))
    elif not os.path.isdir(target.directory):
        target = replace(target, directory=str(Path.cwd()))
    return replace(
        target,
        env=target.env | dict(map(parse_variable, env or ())),
        headers=target.headers | dict(map(parse_header, header or ())),
    )


def chosen_remote(target: Target, url: str | None, settings: Settings) -> Target:
    if url and not target.url:
        raise UsageError("--url is for a bundle of a remote server.", "Leave it out.")
    if target.url and not (url and settings.calls_remote):
        raise UsageError(
            f"Replaying this would call the remote server {public_url(target.url)}.",
            "To do that, give its address to --url, and add --remote-calls.",
        )
    return replace(target, url=checked_url(url, "--url")) if url else target


def what_it_would_do(target: Target, audit: Audit) -> list[str]:
    if target.url:
        return [f"This will call the remote server {target.url}, outside any sandbox."]
    image = f" in the image {target.image}" if target.image else ""
    lines = [f"This will run, in a sealed cell{image}, from {target.directory}:"]
    lines.append(f"  {shlex.join([*(f'{k}={v}' for k, v in target.env.items()), *target.command])}")
    lines += [f"  with a copy of {path}" for path in (*target.mounts, target.workspace) if path]
    lines += [
        f"  beside the service {name}: {service.preset or shlex.join(service.command)}"
        for name, service in audit.policy.services.items()
    ]
    return lines
