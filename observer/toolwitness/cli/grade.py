"""`toolwitness grade`."""

from typing import Annotated

import typer

from toolwitness.cli import options as o

Revision = Annotated[
    o.Many,
    typer.Option(
        "--revision",
        metavar="DATE",
        help="Only this revision, not all that the server speaks. Repeatable.",
        show_default=False,
    ),
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="List every rule and failure.")]


def command(
    command: o.Command = None,
    revision: Revision = None,
    env: o.Env = None,
    mount: o.Mount = None,
    workspace: o.Workspace = None,
    expose_credentials: o.ExposeCredentials = False,
    config: o.Config = None,
    server: o.ServerName = None,
    http: o.Http = None,
    url: o.Url = None,
    header: o.Header = None,
    image: o.Image = None,
    backend: o.Backend = o.BackendName.AUTO,
    policy: o.PolicyPath = None,
    format: o.OutputFormat = o.Format.TEXT,
    verbose: Verbose = False,
    baseline: o.Baseline = None,
    update_baseline: o.UpdateBaseline = False,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    timeout: o.Timeout = 10.0,
) -> None:
    """Grade a server against the MCP specification, from A+ to F.

    Exits with 0 if no MUST rule fails, 1 if one does, 2 for bad usage, 3 if the server could not
    be started, and 4 if it wants credentials that it was not given.
    """
    from toolwitness.cli.finish import Output
    from toolwitness.grade.command import grade_all
    from toolwitness.settings import Settings
    from toolwitness.targets.selection import select_targets
    from toolwitness_policies.policy.loader import load_policy

    loaded = load_policy(policy)
    targets = select_targets(
        command=command,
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
        policy=loaded,
    )
    settings = Settings(
        backend=backend.value, seed=seed, jobs=jobs or Settings().jobs, timeout=timeout
    )
    output = Output(
        format=format, verbose=verbose, baseline=baseline, update_baseline=update_baseline
    )
    raise typer.Exit(grade_all(targets, loaded, settings, output, revision or ()))
