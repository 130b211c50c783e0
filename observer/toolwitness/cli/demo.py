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
    from toolwitness.audit.engine import run_audit
    from toolwitness.cli.console import progress_bar
    from toolwitness.cli.finish import Output, finish
    from toolwitness.demo import demo_target
    from toolwitness.settings import Settings
    from toolwitness_policies.policy.loader import load_policy

    output = Output(format=output_format, verbose=verbose, out=out)
    output.check()
    with progress_bar() as update:
        audit = run_audit(demo_target(), load_policy(None), Settings(backend=backend.value), update)
    raise typer.Exit(finish([audit], output))
