"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from toolwitness import settings


def _repeatable(flag: str, metavar: str, text: str) -> object:
    return Option(flag, metavar=metavar, help=f"{text} Repeatable.", show_default=False)


def _seconds(flag: str, least: float, text: str) -> object:
    """The system's timers overflow not far above the most."""
    return Option(flag, metavar="SECONDS", min=least, max=1_000_000, help=text)


Many = list[str] | None

Command = Annotated[Many, Argument(metavar="-- COMMAND [ARG...]", help="Starts the server.")]
Env = Annotated[Many, _repeatable("--env", "NAME=VALUE", "A variable for the server.")]
EnvFile = Annotated[
    Path | None,
    Option("--env-file", metavar="FILE", help="Variables for the server, with decoys for secrets."),
]
Mount = Annotated[Many, _repeatable("--mount", "PATH", "Expose a host path, copy-on-write.")]
Workspace = Annotated[
    Path | None, Option("--workspace", metavar="DIR", help="Copy this folder to /workspace.")
]
ExposeCredentials = Annotated[
    bool,
    Option(
        "--expose-credentials",
        help="Give the server its .env files and the secrets in --config, not decoys.",
    ),
]
Config = Annotated[
    Path | None,
    Option(
        "--config",
        metavar="FILE",
        help="An MCP client's configuration, a server.json or an .mcpb bundle.",
    ),
]
Installed = Annotated[bool, Option("--installed", help="Every server in your MCP clients.")]
ServerName = Annotated[
    Many, _repeatable("--server", "NAME", "Only this server of --config, even a remote one.")
]
Http = Annotated[
    str | None, Option("--http", metavar="URL", help="The launched server listens here.")
]
Url = Annotated[str | None, Option("--url", metavar="URL", help="A remote server.")]
Header = Annotated[Many, _repeatable("--header", "'NAME: VALUE'", "Sent with --url or --http.")]
Image = Annotated[str | None, Option("--image", metavar="REF", help="A container image to run.")]
Backend = Annotated[settings.Backend, Option("--backend", help="The sandbox to use.")]

PolicyPath = Annotated[Path | None, Option("--policy", metavar="FILE", help="A policy file.")]
Profile = Annotated[
    Literal["default", "strict", "anthropic", "openai"] | None,
    Option("--profile", help="How strict the rules are, or whose directory's rules to add."),
]
AllowHost = Annotated[Many, _repeatable("--allow-host", "HOST", "A host that it may contact.")]
AllowPath = Annotated[Many, _repeatable("--allow-path", "PATH", "A folder that it may use.")]
ExpectReadOnly = Annotated[
    Many, _repeatable("--expect-read-only", "GLOB", "Hold these tools to read-only.")
]
Tool = Annotated[Many, _repeatable("--tool", "GLOB", "Only these tools.")]

OutputFormat = Annotated[
    Literal["text", "json", "markdown", "html", "sarif", "junit"],
    Option("--format", help="The report's format, on stdout."),
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="List every claim and note.")]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="Write the evidence bundle.")]
Baseline = Annotated[
    Path | None, Option("--baseline", metavar="FILE", help="Known failures, which pass.")
]
UpdateBaseline = Annotated[
    bool, Option("--update-baseline", help="Write this run's results to the baseline.")
]
FailOn = Annotated[
    Literal["low", "medium", "high"],
    Option("--fail-on", help="The lowest severity that fails the run."),
]
Strict = Annotated[bool, Option("--strict", help="UNMEASURED fails too.")]
MinExercised = Annotated[
    float | None,
    Option(
        "--min-exercised",
        metavar="PERCENT",
        min=0,
        max=100,
        help="Fail if fewer of the tools did real work.",
    ),
]

Seed = Annotated[int, Option("--seed", metavar="N", help="The same seed gives the same probes.")]
Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", min=1, help="Cells at work at once. [default: cores]")
]
Timeout = Annotated[float, _seconds("--timeout", 0.1, "How long one call may take.")]
Late = Annotated[float, _seconds("--late", 0, "How long to wait for late effects.")]
Budget = Annotated[
    float | None, _seconds("--budget", 1, "End in this time. What was not reached is UNMEASURED.")
]
Since = Annotated[
    Path | None,
    Option("--since", metavar="BUNDLE", help="Keep its verdicts where nothing has changed."),
]
NoTrace = Annotated[bool, Option("--no-trace", help="Do not look inside a Python or Node server.")]
RemoteCalls = Annotated[
    bool,
    Option("--remote-calls", help="Call a remote server's read-only tools, not only list them."),
]
RemoteWrites = Annotated[
    bool, Option("--remote-writes", help="As --remote-calls, and call the other tools too.")
]
RemoteProbes = Annotated[
    bool, Option("--remote-probes", help="As --remote-calls, and repeat calls and test rates.")
]
