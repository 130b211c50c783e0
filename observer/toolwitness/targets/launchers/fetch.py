"""Turn a command that would fetch a package into one that runs it from the cache."""

from dataclasses import replace
from pathlib import PurePosixPath

from toolwitness.targets.launchers import grammars
from toolwitness.targets.launchers.node import fetch_npx, run_script
from toolwitness.targets.launchers.options import Options, read_options
from toolwitness.targets.launchers.python import fetch_pipx, fetch_tool
from toolwitness.targets.launchers.uv_project import run_with
from toolwitness.targets.launchers.workshop import Fetched, Workshop
from toolwitness_sandbox.spec import Program

_NPX_AND_KIN = {"npx": grammars.NPX, "pnpx": grammars.PNPM, "bunx": grammars.BUNX}
_NODE_MANAGERS = {"npm": grammars.NPM, "pnpm": grammars.PNPM, "yarn": grammars.YARN}


def fetch_program(program: Program, workshop: Workshop) -> Fetched:
    """Any other program is returned as it is."""
    if program.image or not program.command:
        return Fetched(program)
    name, words = PurePosixPath(program.command[0]).name, program.command[1:]
    if (name, *words[:1]) == ("bun", "x"):
        name, words = "bunx", words[1:]
    if name in _NPX_AND_KIN:
        options = read_options(name, words, _NPX_AND_KIN[name])
        return fetch_npx(options, program, workshop, local=name != "pnpx", as_npm=name == "npx")
    if name == "uvx":
        return fetch_tool("uvx", read_options("uvx", words, grammars.UVX), program, workshop)
    if name == "uv":
        return _uv(program, workshop)
    if name == "pipx":
        verb, rest = _verb(name, words, grammars.PIPX)
        if verb == "run":
            return fetch_pipx(read_options("pipx run", rest, grammars.PIPX), program, workshop)
    if name in _NODE_MANAGERS:
        return _node_manager(name, program, workshop)
    return Fetched(program)


def _uv(program: Program, workshop: Workshop) -> Fetched:
    verb, rest = _verb("uv", program.command[1:], grammars.UV)
    if verb == "run":
        return run_with(read_options("uv run", rest, grammars.UV_RUN), program, workshop)
    if verb == "tool":
        verb, rest = _verb("uv tool", rest, grammars.UV)
        if verb in ("run", "uvx"):
            return fetch_tool("uvx", read_options("uvx", rest, grammars.UVX), program, workshop)
    return Fetched(program)


def _node_manager(name: str, program: Program, workshop: Workshop) -> Fetched:
    grammar = _NODE_MANAGERS[name]
    verb, rest = _verb(name, program.command[1:], grammar)
    if not verb or (name == "npm" and verb not in ("exec", "x", "run", "run-script", "start")):
        return Fetched(program)
    names_script = verb not in ("exec", "x", "dlx", "run", "run-script")
    words = program.command[1:] if names_script else rest
    # Unlike the others, npm takes options as its own wherever they stand, up to a `--`.
    options = read_options(name, words, grammar, anywhere=name == "npm")
    if verb in ("exec", "x", "dlx"):
        if verb == "exec" and name != "npm":
            options = replace(options, given=(*options.given, ("--no", "")))
        return fetch_npx(options, program, workshop, local=verb != "dlx", as_npm=name == "npm")
    if name != "npm" and options.rest[1:2] == ("--",):
        options = Options(options.given, (options.rest[0], *options.rest[2:]))
    return run_script(options, program, workshop) if options.rest else Fetched(program)


def _verb(program: str, words: tuple[str, ...], grammar: str) -> tuple[str, tuple[str, ...]]:
    """The subcommand, and every other word."""
    rest = read_options(program, words, grammar).rest
    return (rest[0], (*words[: len(words) - len(rest)], *rest[1:])) if rest else ("", words)
