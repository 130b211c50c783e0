"""`toolwitness audit`."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from toolwitness.cli import options
from toolwitness.errors import CannotRun
from toolwitness.settings import Settings, Target

if TYPE_CHECKING:
    from toolwitness.audit.result import Audit
    from toolwitness_policies.policy.model import Policy


def command(
    server_command: options.Command = None,
    policy_path: options.PolicyPath = None,
    profile: options.Profile = None,
    allow_host: options.AllowHost = None,
    allow_path: options.AllowPath = None,
    expect_read_only: options.ExpectReadOnly = None,
    workspace: options.Workspace = None,
    env: options.Env = None,
    mount: options.Mount = None,
    expose_credentials: options.ExposeCredentials = False,
    tool: options.Tool = None,
    output_format: options.OutputFormat = options.Format.TEXT,
    verbose: options.Verbose = False,
    out: options.Out = None,
    with_grade: Annotated[
        bool, typer.Option("--grade", help="Add the protocol grade to the report and the bundle.")
    ] = False,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    fail_on: options.FailOn = options.Level.LOW,
    strict: options.Strict = False,
    min_exercised: options.MinExercised = None,
    backend: options.Backend = options.BackendName.AUTO,
    image: options.Image = None,
    config: options.Config = None,
    server: options.ServerName = None,
    http: options.Http = None,
    url: options.Url = None,
    header: options.Header = None,
    remote_writes: options.RemoteWrites = False,
    remote_probes: options.RemoteProbes = False,
    seed: options.Seed = Settings.seed,
    jobs: options.Jobs = None,
    timeout: options.Timeout = Settings.timeout,
    late: options.Late = Settings.late,
) -> None:
    """Hold what a server's tools really do against what they declare.

    Exits with 0 if nothing is violated, 1 for a violation, 2 for bad usage, 3 if the audit could
    not run, and 4 if too little was measured.
    """
    if backend is not options.BackendName.DOCKER and not (url or image):
        from toolwitness_sandbox.native import start_worker_early

        start_worker_early()
    from toolwitness.bundle.masking import mask_error
    from toolwitness.cli.finish import Output, finish
    from toolwitness.render.review import Unaudited
    from toolwitness.targets.selection import select_targets
    from toolwitness_policies.policy.loader import load_policy
    from toolwitness_policies.policy.model import Flags

    flags = Flags(
        hosts=tuple(allow_host or ()),
        paths=tuple(allow_path or ()),
        read_only=tuple(expect_read_only or ()),
    )
    policy = load_policy(policy_path, flags=flags, profile=profile)
    targets = select_targets(
        command=server_command,
        env=env,
        mounts=mount,
        workspace=workspace,
        expose_credentials=expose_credentials,
        config=config,
        servers=server,
        http=http,
        url=url,
        headers=header,
        image=image,
        policy=policy,
    )
    output = Output(
        format=output_format,
        verbose=verbose,
        out=out,
        baseline=baseline,
        update_baseline=update_baseline,
        fail_on=fail_on,
        strict=strict,
        min_exercised=min_exercised,
    )
    output.check()
    settings = Settings(
        backend=backend.value,
        seed=seed,
        jobs=jobs or os.cpu_count() or 1,
        timeout=timeout,
        late=late,
        tools=tuple(tool or ()),
        remote_writes=remote_writes,
        remote_probes=remote_probes,
    )
    audits, unaudited = [], []
    for target in targets:
        try:
            audits.append(_audit(target, policy, settings, with_grade))
        except CannotRun as error:
            if len(targets) == 1:
                raise mask_error(error, target) from None
            unaudited.append(Unaudited(target.name, mask_error(error, target)))
    raise typer.Exit(finish(audits, output, unaudited))


def _audit(target: Target, policy: "Policy", settings: Settings, with_grade: bool) -> "Audit":
    from toolwitness.audit.engine import run_audit
    from toolwitness.cli.console import progress_bar

    with progress_bar() as update:

        def tell(text: str, done: int | None = None, total: int | None = None) -> None:
            update(f"{target.name}: {text}" if target.name else text, done, total)

        audit = run_audit(target, policy, settings, tell)
        if not with_grade:
            return audit
        from toolwitness.grade.result import to_json
        from toolwitness.grade.run import grade

        tell("Grading the protocol")
        return replace(audit, grade=to_json(grade(target, policy, settings)))
