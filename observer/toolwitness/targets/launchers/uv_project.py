"""`uv run`, in an author's own project or on a single script. The project is never changed."""

import os
import re
from dataclasses import replace
from pathlib import Path

from toolwitness.errors import CannotRun, UsageError
from toolwitness.targets.launchers import environment, grammars, uv_files
from toolwitness.targets.launchers.interpreters import choose_python, find_python
from toolwitness.targets.launchers.lock import Lock
from toolwitness.targets.launchers.options import Options
from toolwitness.targets.launchers.uv import Terms, Uv, open_uv, python_of
from toolwitness.targets.launchers.uv_files import Subject
from toolwitness.targets.launchers.workshop import Fetched, Workshop
from toolwitness_sandbox.spec import Program


def run_with(
    options: Options, program: Program, workshop: Workshop, *, as_pip: bool = False
) -> Fetched:
    directory = environment.directory_of(options, program)
    words = _python_words(options)
    script = (directory / words[1]).resolve() if words[1:] == options.rest else None
    start = script.parent if script and script.is_file() else directory
    if given := options.last("--project"):
        start = (directory / os.path.expanduser(given)).resolve()
    if not start.is_dir():
        raise UsageError(f"{start} is not a folder.", "Check uv's --project.")
    subject = uv_files.find_script(script) if script else None
    subject = subject or (None if options.all("--no-project") else uv_files.find_project(start))
    added = environment.added_requirements(options, directory)
    asked = environment.python_asked_for(options, program)
    pins = (uv_files.read_text(folder / ".python-version") for folder in (start, *start.parents))
    pinned = "".join(re.findall(r"(?m)^[^#\n]*?(3\.\d+)", next(filter(None, pins), ""))[:1])
    wanted = asked or (None if options.all("--no-sync") else pinned)
    existing = _existing_environment(options, subject, start, wanted)
    is_synced = subject and (subject.is_script or not options.all("--no-sync"))
    folder, lock = existing, None
    if folder is None or added or is_synced:
        uv_files.refuse_build_variables(start, subject)
        preferred = "" if asked else python_of(existing) if existing else pinned
        needed = str(subject.table.get("requires-python", "")) if subject else ""
        found = preferred and find_python(f"=={preferred}.*,{needed}", workshop)
        python = found or choose_python(asked or needed, workshop)
        has_indexes = subject and subject.names_indexes
        as_pip = as_pip or (not has_indexes and environment.follows_pip(options, program, workshop))
        terms = environment.terms_of(options, program, directory, python, as_pip=as_pip)
        terms = replace(terms, project=start)
        folder, lock = _sync(
            subject if is_synced else None, added, existing, options, terms, workshop
        )
        if preferred and not found and folder != existing:
            raise CannotRun(
                f"The project's .python-version or .venv asks for Python {preferred}, "
                "and no fitting one was found.",
                f"Run `uv python install {preferred}`, or name another with `uv run --python`.",
            )
    project = subject.file.parent if subject and not subject.is_script else None
    code = (str(path) for path in (folder, existing, project) if path)
    resolved = replace(
        program,
        command=(*_program(words[0], folder, existing), *words[1:]),
        directory=str(directory),
        installation=(*program.installation, *code),
    )
    table = subject.table if subject else {}
    named = [*filter(None, [table.get("name")]), *added, *table.get("dependencies", ())]
    packages = environment.versions(folder, environment.names_in(map(str, named)), lock)
    return Fetched(resolved, packages, is_package=bool(table.get("name")))


def _sync(
    subject: Subject | None,
    added: list[str],
    existing: Path | None,
    options: Options,
    terms: Terms,
    workshop: Workshop,
) -> tuple[Path, Lock]:
    """The existing environment if uv would leave it as it is, else one in the cache."""
    with open_uv(terms, workshop) as uv:
        workshop.progress(f"Resolving the dependencies of {terms.project.name}")
        lock = _export(subject, options, uv) if subject else None
        if added or lock is None:
            more = uv.resolve(added, options.words(grammars.UV_LIMITS), prefer=lock)
            lock = more.over(lock) if lock else more
        exact = options.words("--exact")
        if existing and uv.is_installed(lock, existing, exact):
            return existing, lock
        # uv leaves in an environment what the project does not ask for.
        behind = existing if existing and not exact and uv.can_use(existing) else None
        return uv.install(terms.project.name, lock, behind).folder, lock


def _export(subject: Subject, options: Options, uv: Uv) -> Lock:
    uv_files.make_mirror(uv.mirror, (uv.terms.project, uv.terms.directory), subject)
    arguments = options.words(grammars.UV_BUILDS)
    if subject.is_script:
        arguments += [f"--script={uv.mirror}{subject.file}", *options.words("--locked --frozen")]
    else:
        arguments += options.words(grammars.UV_SELECTION)
    return uv.export(arguments, subject.local_sources)


def _python_words(options: Options) -> tuple[str, ...]:
    if not options.rest:
        raise UsageError("uv run was given nothing to run.", "Name a script or a program.")
    if options.all("--module"):
        return ("python", "-m", *options.rest)
    if options.rest[0].endswith(".py") or options.all("--script"):
        return ("python", *options.rest)
    return options.rest


def _program(name: str, folder: Path, existing: Path | None) -> tuple[str, ...]:
    if "/" not in name and os.path.lexists(folder / "bin" / name):
        return (str(folder / "bin" / name),)
    if "/" not in name and existing and os.path.isfile(script := existing / "bin" / name):
        return (str(folder / "bin/python"), str(script))
    return (name,)


def _existing_environment(
    options: Options, subject: Subject | None, start: Path, python: str | None
) -> Path | None:
    active = os.environ.get("VIRTUAL_ENV")
    if active and options.all("--active"):
        places = [Path(active)]
    elif subject is None:
        places = [
            *map(Path, filter(None, [active])),
            *(f / ".venv" for f in (start, *start.parents)),
        ]
    elif subject.is_script:
        places = []
    else:
        places = [subject.lock.parent / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")]
    found = next((place for place in places if (place / "bin/python").exists()), None)
    if found is None or options.all("--isolated") or not any(found.glob("lib/python*/site-*")):
        return None
    wanted = re.findall(r"^(?:[a-z]+[-@]?)?(3\.\d+)", python or "")
    return found if wanted in ([], [python_of(found)]) else None
