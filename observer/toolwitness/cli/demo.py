"""`toolwitness demo`."""

import typer

from toolwitness.cli import options


def command(
    output_format: options.OutputFormat = options.Format.TEXT,
    verbose: options.Verbose = False,
    out: options.Out = None,
    backend: options.Backend = options.BackendName.AUTO,
) -> None:
    """Audit a bundled server with honest and dishonest tools.

    It exits with 1, as any audit that finds a violation does.
    """
    from toolwitness.cli.auditing import audit_all
    from toolwitness.cli.finish import Output
    from toolwitness.demo import demo_target
    from toolwitness.settings import Settings
    from toolwitness_policies.policy.loader import load_policy

    output = Output(format=output_format, verbose=verbose, out=out)
    settings = Settings(backend=backend.value)
    raise typer.Exit(audit_all([demo_target()], load_policy(None), settings, output))
