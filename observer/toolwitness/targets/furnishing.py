"""The files and folders that a server says it lacks, made up so that it can start."""

import os
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from toolwitness.targets.diagnosis import Failure, wants_a_host_file
from toolwitness_sandbox.effects import FileAccess
from toolwitness_sandbox.paths import within
from toolwitness_sandbox.spec import HOME, Entry, Launch
from toolwitness_sandbox.world.facts import World

_MAX_ENTRIES = 4
_MAX_SOURCES = 3000
_MAX_SOURCE_BYTES = 64 << 20
_NEARBY = 240
_LACKS = re.compile(
    r"(?i)ENOENT|no such file|not found|(?:not|n't) exist|(?:not|n't|unable to) (?:find|open|read)"
    r"|\bmissing\b|not a (?:directory|folder)|\bmust (?:contain|have|exist)|\bno \S+ (?:\w+ )?found"
)
_CODE = re.compile(
    r"(?i)\bmodule\b|\bpackage '|shared (?:librar|object)|\.so\b|command not found"
    r"|\bspawn\b|^\s+(?:at|File) "
)
_NAME = re.compile(r"(?<![\w:/.@-])(?:~?/|\./)?[\w.@+-]{1,100}(?:/[\w.@+-]{1,100}){0,12}")
_CONTENTS = {".json": b"{}\n", ".yaml": b"{}\n", ".yml": b"{}\n"}
_DATA = (*_CONTENTS, ".toml", ".ini", ".cfg", ".conf", ".txt", ".md", ".csv", ".db", ".sqlite")
_SOURCES = (".js", ".mjs", ".cjs", ".ts", ".py")
_SYSTEM = ("/bin", "/dev", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr")


def lacking(failure: Failure, launch: Launch, world: World) -> list[Entry]:
    """Nothing stands in for a file that the user has: the error then says how to pass it."""
    if wants_a_host_file(failure):
        return []
    present = {entry.path for entry in world.contents.entries}
    present |= {path for p in world.projects for path in (p.root, *p.files, *p.folders)}
    barred = (*_SYSTEM, *launch.installation, *launch.mounts)
    entries: dict[str, Entry] = {}
    for named in _named(failure, launch, world):
        # A server may name only the folder, whichever of its files it misses.
        inside = named in present and posixpath.basename(named).startswith(".")
        for path in _files_in(named, launch) if inside else [named]:
            is_there = any(within(other, path) for other in present)
            if not is_there and not any(within(path, folder) for folder in barred):
                entries[path] = _entry(path, failure)
    return list(entries.values())[:_MAX_ENTRIES]


def _named(failure: Failure, launch: Launch, world: World) -> Iterator[str]:
    text = failure.text.replace("\\n", "\n")
    sought = [e.path for e in failure.window.effects if isinstance(e, FileAccess) and not e.existed]
    roots = [project.root for project in world.projects]
    mentioned = [root for root in roots if re.search(rf"{re.escape(root)}(?![\w-])", text)]
    base = max(mentioned, key=len, default=(*roots[1:], launch.workdir)[0])
    lines = [line for line in text.splitlines() if _LACKS.search(line) and not _CODE.search(line)]
    names = [name.rstrip(".") for line in lines[-6:] for name in _NAME.findall(line[:1000])]
    for name in dict.fromkeys(names):
        name = re.sub(r"^~(?=/)", HOME, name).removeprefix("./")
        if name.startswith("/"):
            yield posixpath.normpath(name)
        elif tried := [path for path in sought if path.endswith(f"/{name}")]:
            yield tried[-1]
        elif re.match(r"\.[A-Za-z]", name) or name.endswith(_DATA):
            yield posixpath.normpath(posixpath.join(base, name))


def _entry(path: str, failure: Failure) -> Entry:
    extension = posixpath.splitext(path)[1]
    opened = any(isinstance(e, FileAccess) and e.path == path for e in failure.window.effects)
    is_folder = re.search(
        r"(?i)scandir|listdir|opendir|folder|(?<!file or )directory", failure.text
    )
    if extension in _DATA or path.endswith("/.env") or ((extension or opened) and not is_folder):
        return Entry(path=path, content=_CONTENTS.get(extension, b""))
    return Entry(path=path, kind="folder")


def _files_in(folder: str, launch: Launch) -> list[str]:
    """The data files that the server's source names right after the folder."""
    name = re.escape(posixpath.basename(folder))
    mention = re.compile(rf"""["'`/]{name}(?=(["'`/].{{0,{_NEARBY}}}))""", re.S)
    for source in _sources(launch):
        near = " ".join(mention.findall(source)[:20])
        files = re.findall(r"""["'`/]([\w-]{1,60}\.\w{1,6})(?=["'`])""", near)
        if files := [file for file in files if file.endswith(_DATA)]:
            return [f"{folder}/{file}" for file in dict.fromkeys(files)]
    return []


def _sources(launch: Launch) -> Iterator[str]:
    left = _MAX_SOURCE_BYTES
    for path in islice(_source_paths(launch), _MAX_SOURCES):
        try:
            with open(path, errors="replace") as file:
                source = file.read(left)
        except OSError:
            continue
        yield source
        if (left := left - len(source)) <= 0:
            return


def _source_paths(launch: Launch) -> Iterator[str]:
    """Those beside the script come first."""
    given = (os.path.realpath(word) for word in launch.argv if os.path.isfile(word))
    scripts = [path for path in given if path.endswith(_SOURCES)]
    yield from scripts
    for top in (*map(os.path.dirname, scripts), *launch.installation):
        for folder, below, names in os.walk(top):
            below[:] = sorted(name for name in below if name != "node_modules")
            paths = (os.path.join(folder, n) for n in sorted(names) if n.endswith(_SOURCES))
            yield from (path for path in paths if os.path.isfile(path) and not os.path.islink(path))
