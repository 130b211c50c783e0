"""A digest of the code that a target would run now, to tell whether a result still holds."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from toolwitness.bundle.manifest import MANIFEST
from toolwitness.errors import ToolwitnessError
from toolwitness.settings import Settings, Target
from toolwitness.targets.local import LocalStage
from toolwitness.targets.stage import open_stage
from toolwitness_policies.digest import digest
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.cache import cache_folder
from toolwitness_sandbox.spec import Launch

_LIBRARY = re.compile(r"/(node_modules|(site|dist)-packages|lib/python3[\d.]*)(/|$)")
_PASSED_OVER = re.compile(r"\.git|__pycache__|\.\w+_cache")
_NEEDS_A_MENTION = re.compile(r"(?!package\.|__)\w+\.(py|[cm]?[jt]s|sh|md|txt|log|csv|json|html)")
_LOADS_BY_PATTERN = {b"importlib", b"__import__", b"pkgutil", b"runpy", b"readdir", b"readdirSync"}
_MAX_READ = 1 << 20


def code_of(target: Target, policy: Policy, settings: Settings, others: Collection[Path]) -> str:
    """Empty for a remote server, whose code cannot be known. `others` are the survey's files."""
    if target.url:
        return ""
    try:
        with open_stage(target, policy, settings) as stage:
            assert isinstance(stage, LocalStage)
            launch, packages = stage.launch, stage.server.packages
    except ToolwitnessError as error:
        return digest(error.cause)
    data = [*launch.mounts, *filter(None, [target.workspace])]
    left_out = {path.resolve() for path in (*others, cache_folder())}
    facts = [_fact(file) for place in data for file in _files(Path(place), left_out)]
    if target.image:  # A notice has its id.
        return digest([list(launch.notices), facts])
    return digest([packages, facts, [_fact(file) for file in own_files(launch, left_out)]])


def own_files(launch: Launch, left_out: Collection[Path]) -> list[Path]:
    """Its installation, but for scripts and notes beside it that nothing in it names."""
    folders = [Path(place).resolve() for place in launch.installation]
    files = {file for folder in folders for file in _files(folder, left_out)}
    spare = {
        file
        for file in files
        if file.parent in folders
        and _NEEDS_A_MENTION.fullmatch(file.name.replace("-", "_"))
        and not _LIBRARY.search(str(file))
    }
    named = [Path(word).resolve() for word in launch.argv if os.path.isabs(word)]
    spare -= {*named}
    words = _words(os.fsencode(" ".join((*launch.argv, *launch.env.values()))))
    pending = files - spare
    while pending and spare:
        words.update(*(_words(_content(file) or b"") for file in pending))
        is_open = words & _LOADS_BY_PATTERN
        pending = {file for file in spare if is_open or os.fsencode(file.stem) in words}
        spare -= pending
    return sorted({*files, *filter(os.path.isfile, named)} - spare)


def _words(text: bytes) -> set[bytes]:
    return set(re.findall(rb"[\w\x80-\xff-]+", text))


def _files(place: Path, left_out: Collection[Path]) -> Iterator[Path]:
    if not place.is_dir():
        yield place
    for parent, folders, names in os.walk(place.resolve()):
        if MANIFEST in names and "trace.json" in names:
            folders[:], names = [], []
        folders[:] = sorted(
            name
            for name in folders
            if not _PASSED_OVER.fullmatch(name)
            and Path(parent, name) not in left_out
            and not os.path.exists(f"{parent}/{name}/survey.db")
        )
        yield from (file for name in sorted(names) if (file := Path(parent, name)) not in left_out)


def _content(file: Path) -> bytes | None:
    """None for what is large, or one of a library's many files."""
    with suppress(OSError):
        if not _LIBRARY.search(str(file)) and file.is_file() and file.stat().st_size <= _MAX_READ:
            return file.read_bytes()
    return None


def _fact(file: Path) -> str:
    if (content := _content(file)) is not None:
        return ascii((str(file), hashlib.sha256(content).hexdigest()))
    with suppress(OSError):
        found = file.stat()
        return ascii((str(file), found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    return ascii(str(file))
