"""The list of commands."""

from importlib import import_module

import typer

app = typer.Typer(
    help="Check what an MCP server's tools declare against what they really do.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def _common(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"toolwitness {metadata.version('toolwitness')}")
        raise typer.Exit


COMMANDS = (
    "audit", "demo", "doctor", "init", "explain", "report", "replay", "verify", "diff",
    "upgrade", "confine", "grade", "survey", "bank", "apis",
)  # fmt: skip

for _name in COMMANDS:
    _command = import_module(f"toolwitness.cli.{_name}").command
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)
