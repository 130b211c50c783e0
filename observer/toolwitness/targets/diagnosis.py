"""Why a server did not start: the likely cause and its remedy, from what it said and did."""

import os
import re
import shlex
import signal
from collections.abc import Callable
from dataclasses import dataclass, field

from toolwitness.errors import CannotRun
from toolwitness.settings import Target
from toolwitness.targets.upstream.suggest import stub_remedy
from toolwitness.targets.wanted import wanted_variables
from toolwitness_policies.browser_advice import browser_remedy
from toolwitness_policies.ports import DATABASE_PORTS, PRESETS
from toolwitness_sandbox.effects import Connection, HttpRequest, LimitReached, OpaqueFlow, Window
from toolwitness_sandbox.spec import HOME, WORKSPACE

_TAIL_LINES = 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Node.js prints its message above its own frames, which would push it out of the quotation.
_FILLER = re.compile(r"[\s^~]*|\s+at .*\bnode:.*\d\)?")
_ABSENT = re.compile(r"ENOENT|no such file|not found|not exist|cannot (?:find|open|access)", re.I)


@dataclass(frozen=True, kw_only=True)
class Failure:
    """One start that gave no session."""

    target: Target
    what: str
    """What the client saw, as a clause about the server."""
    stderr: str = ""
    stdout: str = ""
    window: Window = field(default_factory=Window)
    decoys: tuple[str, ...] = ()
    """The variables that were given made-up values."""
    hidden: tuple[str, ...] = ()
    http_url: str | None = None
    """Where it turned out to speak MCP, although stdio was expected."""

    @property
    def text(self) -> str:
        return _COLOUR.sub("", f"{self.stdout}\n{self.stderr}\n{self.what}")[-20_000:]

    @property
    def requests(self) -> list[HttpRequest]:
        return [effect for effect in self.window.effects if isinstance(effect, HttpRequest)]


Cause = tuple[str, str] | None
"""The likely cause, and its remedy."""


def diagnose(failure: Failure) -> CannotRun:
    cause, remedy = next(filter(None, (check(failure) for check in _CHECKS)), _unknown(failure))
    if failure.decoys:
        remedy += f"\nIt was given decoys for {', '.join(failure.decoys)}; --env overrides them."
    headline = f"The server did not start: {_ending(failure)}. {cause}".strip()
    return CannotRun(headline, remedy, _quotation(failure))


def wants_a_host_file(failure: Failure) -> bool:
    return _missing_file(failure) is not None


def _ending(failure: Failure) -> str:
    code = failure.window.exit_code
    if code is None:
        return failure.what.rstrip(".")
    if code < 0 and -code in signal.valid_signals():
        return f"it was ended by a signal ({signal.strsignal(-code)})"
    return f"it exited with code {code}"


def _quotation(failure: Failure) -> str:
    parts = []
    for name, text in (("stdout", failure.stdout), ("stderr", failure.stderr)):
        lines = [line for line in _COLOUR.sub("", text).splitlines() if not _FILLER.fullmatch(line)]
        if lines := lines[-_TAIL_LINES:]:
            parts += [f"The end of its {name}:", *(f"  {line[:400]}" for line in lines)]
    if requests := list(dict.fromkeys(f"  {r.method} {r.url[:300]}" for r in failure.requests)):
        parts += ["Requests that it made:", *requests[:10]]
    return "\n".join(parts)


def _limit(failure: Failure) -> Cause:
    for effect in failure.window.effects:
        if isinstance(effect, LimitReached):
            cause = f"It reached the sandbox's limit on {effect.limit}."
            return cause, "Look for an option of the server that makes it use less at start-up."
    return None


def _http_server(failure: Failure) -> Cause:
    if failure.http_url:
        return "It listens on HTTP, not on stdio.", f"Add --http {failure.http_url}"
    return None


def _sdk_too_new(failure: Failure) -> Cause:
    if not re.search(
        r"No module named '?mcp\.|cannot import name '\w+' from '?mcp\b"
        r"|'Server' object has no attribute '(?:list|call|get|read)_\w+'",
        failure.text,
    ):
        return None
    remedy = 'With uvx, add --with "mcp<2" before the package. Else run: pip install "mcp<2"'
    return "It was probably written for mcp 1.x, and mcp 2.x is installed.", remedy


def _missing_module(failure: Failure) -> Cause:
    if found := re.findall(r"No module named '?([\w.]+)", failure.text):
        remedy = (
            "Install it for the interpreter in the command (with uvx, add --with PACKAGE). "
            "If it is your own code in another folder, --mount that and set --env PYTHONPATH."
        )
        return f"The Python module {found[-1]} is missing.", remedy
    if found := re.findall(r"Cannot find (?:module|package) '([^'\n]{1,200})'", failure.text):
        if found[0].startswith(("/", ".")):
            remedy = "Build the project first. If the file exists, expose it with --mount PATH."
        else:
            remedy = "Run npm install in the server's project."
        return f"The Node.js module {found[0]} is missing.", remedy
    if found := re.findall(r"loading shared libraries: ([^:\s]+)", failure.text):
        return f"The library {found[0]} is missing.", "Install it, or --mount its folder."
    return None


def _version_mismatch(failure: Failure) -> Cause:
    if found := re.findall(r"cannot import name '\w+' from '(\w+)", failure.text):
        remedy = f'Install an older one. With uvx, add --with "{found[-1]}<VERSION".'
        return f"It was probably written for another version of {found[-1]}.", remedy
    if re.search(r"ERR_UNKNOWN_BUILTIN_MODULE|NODE_MODULE_VERSION|requires Node", failure.text):
        return "It needs another version of Node.js.", "Put that version first on PATH."
    return None


def _browser(failure: Failure) -> Cause:
    remedy = browser_remedy(failure.text)
    return ("It could not launch a browser.", remedy) if remedy else None


def _missing_file(failure: Failure) -> Cause:
    lines = [line for line in failure.text.splitlines() if _ABSENT.search(line)]
    for line in reversed(lines[-20:]):
        for path in re.findall(r"(?<![\w:/])[\w.~@+-]*(?:/[\w.@+-]+)+|[\w-]*\.\w+(?=['\"])", line):
            if cause := _absent_from_cell(path, failure):
                return cause
    return None


def _absent_from_cell(path: str, failure: Failure) -> Cause:
    directory = failure.target.directory
    relative = path.removeprefix(WORKSPACE + "/")
    in_home = path.startswith((HOME + "/", "~/"))
    on_host = os.path.expanduser(path.replace(HOME, "~", 1)) if in_home else relative
    on_host = os.path.normpath(os.path.join(directory, on_host))
    if on_host in failure.hidden:
        remedy = "Pass what it needs with --env NAME=VALUE, or add --expose-credentials."
        return f"It wants {on_host}, which is hidden because it may hold credentials.", remedy
    if not os.path.exists(on_host) or on_host.startswith(("/usr/", "/bin/", "/lib/")):
        return None
    if in_home:
        remedy = f"Add --mount {shlex.quote(on_host)} and tell the server that path."
    elif not os.path.isabs(relative):
        remedy = f"It starts in {WORKSPACE}. Add --workspace {shlex.quote(directory)}"
    else:
        remedy = f"Add --mount {shlex.quote(on_host)}"
    return f"It wants {path}, which the sandbox does not show it.", remedy


def _database(failure: Failure) -> Cause:
    for effect in failure.window.effects:
        if isinstance(effect, Connection) and effect.peer in ("loopback", "remote"):
            name, preset = DATABASE_PORTS.get(effect.port), PRESETS.get(effect.port)
            if not name:
                continue
            keys = f"preset: {preset}" if preset else f"command: [...], port: {effect.port}"
            remedy = (
                f"Point it at localhost:{effect.port}, and add this to a --policy file:\n"
                f"services:\n  db: {{{keys}}}"
            )
            return f"It wants {name} at {effect.host}:{effect.port}.", remedy
    return None


def _other_peer(failure: Failure) -> Cause:
    for effect in failure.window.effects:
        if isinstance(effect, Connection) and effect.refused and effect.port:
            remedy = (
                f"If it expects HTTP there, add --allow-host localhost:{effect.port} to have it "
                "simulated. Else run the real program under `services` in a --policy file."
            )
            return f"It wants something that listens on {effect.host}:{effect.port}.", remedy
        if isinstance(effect, OpaqueFlow) and effect.protocol == "tls":
            remedy = "Have it trust the certificates in SSL_CERT_FILE."
            return f"It refused the sandbox's certificate for {effect.host}.", remedy
        if isinstance(effect, OpaqueFlow) and effect.protocol != "udp":
            remedy = "Run that program under `services` in a --policy file, and use localhost."
            return f"It wants {effect.host}:{effect.port}, which is not HTTP.", remedy
    return None


def _upstream(failure: Failure) -> Cause:
    if not (remedy := stub_remedy(failure.requests)):
        return None
    return "It made requests, and may need a fuller reply than the simulated one.", remedy


def _variables(failure: Failure) -> Cause:
    if names := wanted_variables(failure.text, any_kind=True):
        remedy = "Add " + " ".join(f"--env {name}=VALUE" for name in names[:4])
        return f"It asks for {', '.join(names)}.", f"{remedy} (made-up, in the form it expects)."
    return None


def _usage(failure: Failure) -> Cause:
    if re.search(
        r"^\s*usage\b|(?:unknown|unrecognized|no such) (?:option|argument|command|flag)"
        r"|(?:missing|required) (?:required )?(?:option|argument)|arguments are required"
        r"|command.line argument",
        failure.text,
        re.I | re.M,
    ):
        remedy = "Compare the arguments after -- with the server's usage."
        return "It does not accept its arguments.", remedy
    return None


def _unknown(failure: Failure) -> tuple[str, str]:
    if failure.target.http:
        return "", f"Check that the command makes it serve MCP at {failure.target.http}."
    return "", (
        "Check that the command starts an MCP server on stdio; some need an argument for that. "
        "If it listens on HTTP, add --http URL. It gets none of your variables or files "
        "unless you pass --env or --mount."
    )


_CHECKS: tuple[Callable[[Failure], Cause], ...] = (
    _limit, _http_server, _sdk_too_new, _missing_module, _version_mismatch, _browser, _database,
    _missing_file, _other_peer, _upstream, _usage, _variables,
)  # fmt: skip
