"""`uv run`, in an author's own project or on a single script. The project is never changed."""

import os
import re
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

from toolwitness.errors import CannotRun, UsageError
from toolwitness.launchers.environment import Wish, install_environment
from toolwitness.launchers.options import Options, read_options
from toolwitness.launchers.python import UV_ALIASES, UV_OPTIONS, requirement, wish_from
from toolwitness.launchers.workshop import Fetched, Workshop
from toolwitness_policies.trace import JsonObject
from toolwitness_policies.validation import schema_errors
from toolwitness_sandbox.spec import Program

_INLINE_METADATA = re.compile(r"^# /// script\s*\n((?:#.*\n)+?)# ///\s*$", re.M)


def _table(keys: JsonObject) -> JsonObject:
    return {"type": "object", "properties": keys}


# The parts of each file that are read here, as JSON Schema.
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_EXTRAS = {"type": "object", "additionalProperties": _TEXTS}
_SCRIPT = _table({"dependencies": _TEXTS})
_MANIFEST = _table(
    {
        "project": _table({"dependencies": _TEXTS, "optional-dependencies": _EXTRAS}),
        "tool": _table({"uv": _table({})}),
    }
)
_LOCKED = {**_table({"name": _TEXT, "source": _table({})}), "required": ["name"]}
_LOCK = _table({"package": {"type": "array", "items": _LOCKED}})


def run_in_project(program: Program, workshop: Workshop) -> Fetched:
    """`program.command` is what follows `uv run`."""
    options = read_options("uv run", program.command, UV_OPTIONS, UV_ALIASES)
    directory = Path(program.directory, os.path.expanduser(options.last("--directory") or ""))
    if not (directory := directory.resolve()).is_dir():
        raise CannotRun(f"{directory} is not a folder.", "Check uv's --directory.")
    words = _python_words(options)
    wish, notices = wish_from(options, directory, workshop)
    inline = _inline_metadata(directory / words[1]) if words != options.rest else None
    alone = inline is not None or options.all("--no-project")
    project = None if alone else _project(directory / (options.last("--project") or ""))
    packages: dict[str, str] = {}
    environment = None
    if not wish.requirements and inline is None and not options.all("--isolated"):
        environment = _existing_environment(project or directory)
    if environment is None:
        needs = [requirement(text, directory) for text in (inline or {}).get("dependencies", ())]
        wish = replace(wish, requirements=(*needs, *wish.requirements))
        installed = install_environment(
            _with_project(project, wish, options) if project else wish, workshop
        )
        environment, packages = installed.folder, installed.packages
    own = environment / "bin" / words[0]
    resolved = replace(
        program,
        command=(str(own) if os.path.lexists(own) else words[0], *words[1:]),
        directory=str(directory),
        installation=(
            *program.installation,
            str(environment),
            *([str(project)] if project else []),
        ),
    )
    if options.all("--env-file"):
        notices += ("uv's --env-file was not read. Pass what the server needs with --env.",)
    return Fetched(resolved, packages, notices)


def _python_words(options: Options) -> tuple[str, ...]:
    if not options.rest:
        raise UsageError("uv run was given nothing to run.", "Name a script or a program.")
    if options.all("-m", "--module"):
        return ("python", "-m", *options.rest)
    if options.rest[0].endswith(".py") or options.all("--script", "-s"):
        return ("python", *options.rest)
    return options.rest


def _project(start: Path) -> Path | None:
    start = start.resolve()
    return next((f for f in (start, *start.parents) if (f / "pyproject.toml").is_file()), None)


def _existing_environment(start: Path) -> Path | None:
    """The project's own, or that of the uv workspace that it belongs to."""
    name = os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
    roots = [start, *(folder for folder in start.parents if _is_workspace(folder))]
    return next((root / name for root in roots if (root / name / "bin/python").exists()), None)


def _is_workspace(folder: Path) -> bool:
    return "workspace" in _uv_settings(_read(folder / "pyproject.toml", _MANIFEST))


def _with_project(project: Path, wish: Wish, options: Options) -> Wish:
    """What `uv sync` would install, at the locked versions."""
    manifest = _read(project / "pyproject.toml", _MANIFEST)
    table = manifest.get("project", {})
    optional = table.get("optional-dependencies", {})
    extras = list(optional) if options.all("--all-extras") else options.all("--extra")
    if _uv_settings(manifest).get("package", "build-system" in manifest):
        needs = [str(project) + (f"[{','.join(extras)}]" if extras else "")]
    else:
        listed = [*table.get("dependencies", ()), *(t for e in extras for t in optional.get(e, ()))]
        needs = [requirement(text, project) for text in listed]
    locked = [
        p
        for p in _read(project / "uv.lock", _LOCK).get("package", ())
        if "registry" in p.get("source", {}) and "version" in p
    ]
    counts = Counter(package["name"] for package in locked)
    pins = [f"{p['name']}=={p['version']}" for p in locked if counts[p["name"]] == 1]
    return replace(
        wish,
        requirements=(*needs, *wish.requirements),
        # As in uv, --with may override the lock.
        constraints=(*wish.constraints, *(() if wish.requirements else pins)),
        directory=project,
    )


def _uv_settings(manifest: JsonObject) -> JsonObject:
    return dict(manifest.get("tool", {}).get("uv", {}))


def _inline_metadata(script: Path) -> JsonObject | None:
    found = _INLINE_METADATA.search(_text(script))
    return _parse(re.sub(r"(?m)^# ?", "", found[1]), script, _SCRIPT) if found else None


def _read(path: Path, shape: JsonObject) -> JsonObject:
    return _parse(_text(path), path, shape)


def _text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text("utf-8-sig", "replace") if os.path.isfile(path) else ""
    except OSError as error:
        cause = f"{path} cannot be read: {error.strerror}."
        raise CannotRun(cause, "Check its permissions.") from error


def _parse(text: str, path: Path, shape: JsonObject) -> JsonObject:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{path} holds TOML that is not valid: {error}", "Mend it.") from error
    if faults := schema_errors(shape, document):
        raise CannotRun(f"{path} is not as uv takes it: {faults[0]}", "Mend it.")
    return document
