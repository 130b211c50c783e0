"""`toolwitness doctor`."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from glob import glob
from typing import Literal, NamedTuple

import typer

from toolwitness.cli import options
from toolwitness.cli.console import progress_bar
from toolwitness.errors import CannotRun, Exit
from toolwitness.render.terminal import Colour, style_for, write_text
from toolwitness_sandbox.errors import SandboxError

_OPTIONAL = (
    ("node", "servers written in JavaScript", "Install Node.js."),
    ("npm", "`npx` commands", "Install npm, which comes with Node.js."),
    ("git", "servers that call git", "Install git."),
    ("redis-server", "the `redis` service preset", "Install Redis."),
    ("postgres", "the `postgres` service preset", "Install PostgreSQL."),
)


class Check(NamedTuple):
    state: Literal["ok", "absent", "FAILED"]
    name: str
    detail: str
    remedy: str = ""


def command(backend: options.Backend = "auto") -> None:
    """Show what this machine can do, and how to mend the rest."""
    style = style_for(sys.stdout)
    colours: dict[str, Colour] = {"ok": "green", "absent": "yellow", "FAILED": "red"}
    checks = [*_machine(), *_sandbox(backend), *_docker(), *_programs()]
    lines = []
    for check in checks:
        label = f"{check.state:<8}{check.name:<18}"
        lines += style.hang(label, check.detail, colours[check.state])
        if check.remedy:
            lines += style.hang(" " * len(label), check.remedy)
    ready = all(check.state != "FAILED" for check in checks)
    lines += ["", "Audits can run here." if ready else "Mend what FAILED before an audit."]
    write_text("\n".join(lines) + "\n")
    raise typer.Exit(Exit.OK if ready else Exit.CANNOT_RUN)


def _machine() -> Iterator[Check]:
    yield Check("ok", "system", f"{platform.system()} {platform.release()} {platform.machine()}")
    yield Check("ok", "python", f"{platform.python_version()} at {sys.executable}")


def _sandbox(backend: str) -> list[Check]:
    from toolwitness.targets.worker_libraries import provide
    from toolwitness_sandbox.backends import open_sandbox
    from toolwitness_sandbox.selftest import try_sensors

    try:
        with progress_bar() as update:
            provide(backend, update)
            with closing(open_sandbox(backend, jobs=1, progress=update)) as sandbox:
                python = sys.executable if sandbox.name == "native" else "python3"
                findings = try_sensors(sandbox, python)
    except (SandboxError, CannotRun) as error:
        return [Check("FAILED", "sandbox", error.cause, error.remedy)]
    return [Check("ok", "sandbox", f"the {sandbox.name} backend ran a program in a cell")] + [
        Check("ok" if each.works else "FAILED", f"{each.sensor} sensor", each.detail, each.remedy)
        for each in findings
    ]


def _docker() -> list[Check]:
    from toolwitness_sandbox.docker.engine import Engine
    from toolwitness_sandbox.docker.images import worker_recipe

    try:
        with closing(Engine()) as engine:
            name, _ = worker_recipe()
            state = "is built" if engine.image(name) else "will be built on first use"
            return [Check("ok", "docker", f"{engine.description}; {name} {state}")]
    except SandboxError as error:
        detail = f"needed only for `--backend docker` and `--image`. {error.cause}"
        return [Check("absent", "docker", detail, error.remedy)]


def _programs() -> Iterator[Check]:
    folders = [os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    folders += glob("/usr/lib/postgresql/*/bin") + glob("/usr/pgsql-*/bin")
    for name, use, remedy in _OPTIONAL:
        if path := shutil.which(name, path=os.pathsep.join(folders)):
            yield Check("ok", name, path)
        else:
            yield Check("absent", name, f"needed only for {use}", remedy)
