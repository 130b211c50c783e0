"""Turn a command that would fetch a package into one that runs it from the cache."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from toolwitness.launchers.node import fetch_npx, run_script
from toolwitness.launchers.options import read_options
from toolwitness.launchers.python import UV_ALIASES, UV_OPTIONS, fetch_pipx, fetch_uvx
from toolwitness.launchers.workshop import Fetched, Workshop
from toolwitness_sandbox.spec import Program

_NODE_OPTIONS = ("--prefix", "--dir", "--cwd", "--loglevel", "--registry", "-C")


def fetch_program(program: Program, workshop: Workshop) -> Fetched:
    """Any other program is returned as it is."""
    if program.image or not program.command:
        return Fetched(program)
    name, words = PurePosixPath(program.command[0]).name, program.command[1:]
    if name in ("npx", "pnpx", "bunx"):
        return fetch_npx(replace(program, command=words), workshop)
    if name == "uvx":
        return fetch_uvx(replace(program, command=words), workshop)
    if name == "uv":
        return _uv(program, workshop)
    if name == "pipx":
        verb, rest = _verb(name, words, ())
        if verb == "run":
            return fetch_pipx(replace(program, command=rest), workshop)
    if name in ("npm", "pnpm", "yarn"):
        return _node_manager(name, program, workshop)
    return Fetched(program)


def _uv(program: Program, workshop: Workshop) -> Fetched:
    verb, rest = _verb("uv", program.command[1:], UV_OPTIONS, UV_ALIASES)
    if verb == "run":
        from toolwitness.launchers.uv_project import run_in_project  # jsonschema is slow to load.

        return run_in_project(replace(program, command=rest), workshop)
    if verb == "tool":
        verb, rest = _verb("uv tool", rest, UV_OPTIONS, UV_ALIASES)
        if verb == "run":
            return fetch_uvx(replace(program, command=rest), workshop)
    return Fetched(program)


def _node_manager(name: str, program: Program, workshop: Workshop) -> Fetched:
    verb, rest = _verb(name, program.command[1:], _NODE_OPTIONS)
    if verb in ("exec", "x", "dlx"):
        # Unlike npx, `npm exec` takes a `--` after the package as its own.
        if "--" in rest and name == "npm":
            cut = rest.index("--")
            rest = (*rest[:cut], *rest[cut + 1 :])
        return fetch_npx(replace(program, command=rest), workshop)
    if verb in ("run", "run-script"):
        verb, rest = _verb(name, rest, _NODE_OPTIONS)
    elif name == "npm" and verb != "start":
        verb = ""
    return run_script(verb, replace(program, command=rest), workshop) if verb else Fetched(program)


def _verb(
    program: str,
    words: tuple[str, ...],
    with_value: tuple[str, ...],
    aliases: Mapping[str, str] | None = None,
) -> tuple[str, tuple[str, ...]]:
    """The subcommand, and every other word."""
    rest = read_options(program, words, with_value, aliases).rest
    return (rest[0], (*words[: len(words) - len(rest)], *rest[1:])) if rest else ("", words)
