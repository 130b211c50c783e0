"""The worker's image, and images of it that also hold the filesystem of a server's image.

Each is named after all that went into it, so the engine's own store is the cache.
"""

import hashlib
import json
import logging
import os
import re
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolwitness_sandbox.cache import cache_folder
from toolwitness_sandbox.docker.container import OWNER, Options, run
from toolwitness_sandbox.docker.engine import LABEL, Engine, explained
from toolwitness_sandbox.docker.parcel import Parcel
from toolwitness_sandbox.errors import ProgramNotFound, SandboxError, SandboxUnavailable

BASE_VARIABLE = "TOOLWITNESS_BASE_IMAGE"
WORKER_FOLDER = "/.worker"
WORKER_PYTHON = f"{WORKER_FOLDER}/venv/bin/python"
IMAGE_ROOT = f"{WORKER_FOLDER}/image"

_HERE = Path(__file__).parent
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_REFERENCE = re.compile(r"[A-Za-z0-9\[][\w.:/@\[\]-]*")
_LINES_IN_ERROR = 8

Progress = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Runtimes:
    """What the worker's image offers a server."""

    image: str
    python: str
    version: str
    machine: str
    tags: list[str]
    """Those of the wheels that its Python takes."""
    programs: dict[str, str]


def worker_recipe() -> tuple[str, dict[str, bytes]]:
    """The image's name, and the files to build it from, laid out as in a checkout."""
    package = _HERE.parent
    modules = (path for path in package.rglob("*.py") if path.parent != _HERE)
    sources = sorted((*modules, _HERE / "requirements.txt"))
    files = {f"sandbox/{p.relative_to(package.parent).as_posix()}": p.read_bytes() for p in sources}
    files["Dockerfile"] = (_HERE / "Dockerfile").read_bytes()
    recipe = ascii((files, os.environ.get(BASE_VARIABLE) or None))
    return f"toolwitness-worker:{_digest(recipe)}", files


def worker_image(engine: Engine, progress: Progress) -> str:
    """Its id. It is built if the engine lacks it."""
    name, files = worker_recipe()
    if engine.image(name) is None:
        # A progress line is for terminals, and a log should not be silent for minutes either.
        logging.getLogger(__name__).warning("Building %s. Later runs will reuse it.", name)
        base = os.environ.get(BASE_VARIABLE)
        arguments = {"BASE_IMAGE": base} if base else {}
        if failure := _build(engine, name, files, progress, target="worker", buildargs=arguments):
            raise SandboxUnavailable(
                f"The worker's image could not be built.\n{failure}",
                "The build needs a base image and Debian's and Python's packages. Check the "
                f"engine's network, or name another base image in {BASE_VARIABLE}.",
            )
    return _id_of(engine, name)


def server_image(
    engine: Engine, reference: str, progress: Progress, pull: bool = False
) -> dict[str, Any]:
    """As `docker run` does, pull it only if the engine lacks it, or if asked to."""
    remedy = "Check the name. If the image is private, run `docker login` first."
    if not _REFERENCE.fullmatch(reference) or ".." in reference:
        raise ProgramNotFound(f"{reference} is not the name of an image.", "Write NAME[:TAG].")
    if not pull and (found := engine.image(reference)):
        return found
    with explained(f"pull {reference}", remedy):
        for event in engine.api.pull(reference, stream=True, decode=True):
            if "error" in event:
                raise ProgramNotFound(
                    f"Docker could not pull {reference}: {event['error']}", remedy
                )
            progress(f"Pulling {reference}: {event.get('status', '')}")
    return server_image(engine, _id_of(engine, reference), progress)


def worker_image_with(engine: Engine, worker: str, server: str, progress: Progress) -> str:
    """Takes and gives ids. Nothing in the server's image is run, not even an ONBUILD step."""
    name = f"toolwitness-image:{_short(server)}-{_short(worker)}"
    if engine.image(name) is None:
        recipe = f"FROM {worker}\nCOPY --from={server} --chown={OWNER}:{OWNER} / {IMAGE_ROOT}\n"
        if failure := _build(engine, name, {"Dockerfile": recipe.encode()}, progress):
            raise SandboxError(
                f"The image's files could not be copied.\n{failure}",
                "Check that the engine has disk space, and that the image is for Linux.",
            )
    return _id_of(engine, name)


def runtimes_of(engine: Engine, worker: str) -> Runtimes:
    return Runtimes(image=worker, **survey(engine, worker))


def survey(engine: Engine, image: str, *arguments: str) -> dict[str, Any]:
    """What survey.py says in an image, kept by the image's id."""
    script = (_HERE / "survey.py").read_text()
    kept = cache_folder() / "docker" / "images" / f"{_digest(image + script)}.json"
    with suppress(OSError, ValueError):
        return dict(json.loads(kept.read_bytes()))
    ok, output = run(engine, Options(image=image), (WORKER_PYTHON, "-Ic", script, *arguments))
    if not ok:
        raise SandboxUnavailable(
            f"Python does not run in the worker's image. {output.strip()[-300:]}",
            f"Remove it with `docker rmi {_short(image)}`, so that it is built again.",
        )
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        draft = kept.with_suffix(f".{uuid.uuid4().hex}")
        draft.write_text(output)
        draft.replace(kept)
    return dict(json.loads(output))


def _build(
    engine: Engine, name: str, files: Mapping[str, bytes], progress: Progress, **options: object
) -> str | None:
    """The end of the log, if it fails."""
    parcel = Parcel()
    for path, content in files.items():
        parcel.add_file(path, content)
    lines: deque[str] = deque(maxlen=_LINES_IN_ERROR)
    title = step = f"Building {name.partition(':')[0]}"
    with parcel.pack(0) as context, explained(f"build {name}"):
        context.seek(0)
        for event in engine.api.build(
            fileobj=context,
            custom_context=True,
            tag=name,
            labels={LABEL: "image"},
            rm=True,
            forcerm=True,
            decode=True,
            **options,
        ):
            if "error" in event:
                return "\n".join((*lines, event["error"][-300:]))
            text = _COLOUR.sub("", event.get("stream") or event.get("status") or "")
            for line in filter(None, map(str.strip, text.splitlines())):
                if numbers := re.match(r"Step (\d+)/(\d+)", line):
                    step = f"{title}, step {numbers[1]} of {numbers[2]}"
                    progress(step)
                    lines.clear()
                elif not line.startswith(("--->", "Removing intermediate")):
                    progress(f"{step}: {line}")
                    lines.append(line[:300])
    return None


def _id_of(engine: Engine, name: str) -> str:
    if (found := engine.image(name)) is None:
        raise SandboxError(f"The image {name} was removed as it was made.", "Try again.")
    return str(found["Id"])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _short(image_id: str) -> str:
    return image_id.removeprefix("sha256:")[:16]
