"""`toolwitness demo`."""

import typer

from toolwitness.cli import options


def command(
    output_format: options.OutputFormat = "text",
    verbose: options.Verbose = False,
    out: options.Out = None,
    backend: options.Backend = "auto",
) -> None:
    """Audit a bundled server with honest and dishonest tools.

    It exits with 1, as any audit that finds a violation does.
    """
    from toolwitness.cli.showing import audit_and_show
    from toolwitness.demo import demo_target
    from toolwitness.finish.output import Output
    from toolwitness.settings import Settings
    from toolwitness_policies.policy.loader import load_policy

    output = Output(format=output_format, verbose=verbose, out=out)
    settings = Settings(backend=backend)
    raise typer.Exit(audit_and_show([demo_target()], load_policy(None), settings, output))
