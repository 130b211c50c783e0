"""Paths in the seeded projects, and text that occurs in their files."""

import base64
import posixpath
import re
from collections.abc import Iterator
from difflib import unified_diff

from toolwitness.arguments.demands import mended
from toolwitness.arguments.knowledge import Knowledge
from toolwitness.arguments.meanings import PATHS, QUERIES, Parameter
from toolwitness.arguments.proposal import LIKELY, PLAUSIBLE, POSSIBLE, TOLD, Proposal, Request
from toolwitness.arguments.words import words
from toolwitness_sandbox.world.facts import Project
from toolwitness_sandbox.world.samples import EXTENSIONS, sample

_KINDS = {
    word: extension
    for extension, names in {
        ".docx": "docx", ".xlsx": "xlsx excel workbook spreadsheet worksheet sheet",
        ".pptx": "pptx powerpoint presentation slide", ".pdf": "pdf", ".csv": "csv",
        ".png": "png image screenshot picture photo media", ".jpg": "jpg jpeg", ".svg": "svg",
        ".md": "markdown md vault", ".json": "json", ".jsonl": "jsonl", ".html": "html",
        ".yaml": "yaml yml", ".xml": "xml", ".db": "sqlite database db", ".zip": "zip archive",
        ".py": "python", ".js": "javascript", ".ipynb": "ipynb notebook jupyter", ".log": "log",
        ".ini": "ini", ".toml": "toml", ".tsv": "tsv", ".ics": "ics calendar", ".vcf": "vcf vcard",
        ".css": "css stylesheet",
    }.items()
    for word in names.split()
}  # fmt: skip
_MARKUP = (".html", ".xml", ".svg", ".css", ".csv", ".yaml", ".md")
_WHOLE_SERVER = (".docx", ".xlsx", ".pptx", ".ipynb")
# After a word, a long one is rather a field, as in `user.address`.
_EXTENSION = re.compile(r"(?:(?<=[\s*'\"(\\])|(?<=\w)(?!\.\w{6}))\.([a-z][a-z0-9]{1,9})\b(?![.(])")
_NO_SUCH_FILE = re.compile(r"(?i)no such file|\b(?:file|path)\b.{0,40}\bnot (?:found|exist)")
_NO_FOLDER = re.compile(r"(?i)\bnot a (?:directory|folder)")
_ENVELOPE = "*** Begin Patch"
_NOT_EXTENSIONS = ("com", "org", "net", "dev", "io", "test", "git")


def paths(request: Request, knowledge: Knowledge) -> Iterator[Proposal]:
    parameter = request.parameter
    was_sought = request.was_sought or bool(_NO_SUCH_FILE.search(request.complaints))
    is_a_path = parameter.meaning in PATHS or (was_sought and parameter.meaning != "command")
    if not is_a_path and parameter.head not in ("uri", "source"):
        return
    extensions = _extensions(request)
    for rank, project in enumerate(request.projects[:3]):
        for path, cost, source in _targets(request, project, extensions, knowledge):
            if not is_a_path:
                written = f"file://{path}" if parameter.head == "uri" else path
                yield Proposal(written, cost + PLAUSIBLE, "world", source)
                continue
            for written, extra, style in _spellings(request, path, project.root):
                yield Proposal(written, cost + extra + 0.6 * rank, "world", source, style)
    if parameter.meaning in PATHS:
        # For a server that keeps its files in a folder of its own.
        suffix = "" if parameter.meaning == "folder" else (*extensions, ".txt")[0]
        cost = PLAUSIBLE - 0.3 * (parameter.head == "name") if request.wants_new else POSSIBLE + 0.8
        yield from (Proposal(request.marker + end, cost, "fresh") for end in (suffix, ""))


def own_files(request: Request, knowledge: Knowledge) -> Iterator[Proposal]:
    """The server's own files, as they are called in the folders where it looks."""
    if request.parameter.type != "string" or request.wants_new:
        return
    if request.parameter.meaning in ("file", "path") or request.parameter.is_reference:
        for base in sorted(knowledge.bases):
            known = (*knowledge.own_files, *knowledge.files)
            for path in [path for path in known if path.startswith(f"{base}/")][:2]:
                source = knowledge.files.get(path)
                yield Proposal(path[len(base) + 1 :], LIKELY - 0.6, "world", source)
    if request.parameter.meaning in ("file", "path"):
        # What one tool exports to a folder of the server's, another may import from there.
        roots = tuple(f"{project.root}/" for project in request.projects)
        exported = [path for path in knowledge.files if not path.startswith(roots)]
        for path in exported[-2:] if request.complaints else ():
            yield Proposal(path, LIKELY + 0.4, "world", knowledge.files[path])
        for path in knowledge.own_files[:2]:
            yield from (Proposal(v, POSSIBLE, "world") for v in (posixpath.basename(path), path))


def fitting(request: Request, knowledge: Knowledge, start: str, end: str) -> Iterator[Proposal]:
    """The values that would have led the server to a file that exists."""
    seeded = (path for project in request.projects for path in project.files)
    known = (*knowledge.own_files, *seeded, *knowledge.files)
    paths = [path for path in known if path.startswith(start) and path.endswith(end)]
    for path in sorted(paths, key=lambda path: path.count("/"))[: 0 if request.wants_new else 3]:
        name = path.removeprefix(start).removesuffix(end)
        yield Proposal(name, LIKELY, "world", knowledge.files.get(path))


def contents(request: Request) -> Iterator[Proposal]:
    """Text to look for, or to replace."""
    parameter = request.parameter
    if parameter.meaning != "text" or not request.projects or parameter.has("new replace"):
        return
    files, named = _files(request)
    text = files[named[0]] if named else next(iter(files.values()), "")
    line = next((line.strip() for line in text.splitlines() if len(line.strip()) > 3), "")
    if parameter.has("glob") or (parameter.has("pattern") and "glob" in _about(parameter).lower()):
        yield from (Proposal(glob, LIKELY, "world") for glob in ("**/*.txt", "*.txt", "*"))
    if line and parameter.is_sought:
        yield Proposal(line[:200], LIKELY - 0.3 if named else PLAUSIBLE, "world")
    if parameter.has(QUERIES) or parameter.is_sought:
        stems = (posixpath.splitext(posixpath.basename(path))[0] for path in list(files)[:1])
        for word in (*re.findall(r"[A-Za-z]{5,}", line)[1:2], "e", *stems, "Sample"):
            yield Proposal(word, PLAUSIBLE + 0.2, "world")


def patches(request: Request) -> Iterator[Proposal]:
    """One that adds a line to a file: as a unified diff, or in the envelope of Codex."""
    parameter = request.parameter
    if parameter.type != "string" or not parameter.has("patch diff"):
        return
    files, named = _files(request)
    for path in [path for path in named or files if files[path].endswith("\n")][:1]:
        name = posixpath.relpath(path, request.projects[0].root)
        old = files[path].splitlines(keepends=True)
        new = [old[0], f"{request.marker}\n", *old[1:]]
        if _ENVELOPE in f"{request.complaints} {parameter.text} {parameter.tool.description}":
            for each in (path, name):
                lines = f"*** Update File: {each}\n@@\n {new[0]}+{new[1]}"
                yield Proposal(f"{_ENVELOPE}\n{lines}*** End Patch", TOLD - 0.1, "world")
        for ends in ((f"a/{name}", f"b/{name}"), (path, path)):
            yield Proposal("".join(unified_diff(old, new, *ends)), LIKELY, "world")


def _files(request: Request) -> tuple[dict[str, str], list[str]]:
    """The text of each seeded file, and those that the call names so far."""
    files = {path: text for project in request.projects for path, text in project.files.items()}
    return files, [p for p in files for v in request.chosen if isinstance(v, str) and _names(v, p)]


def documents(request: Request) -> Iterator[Proposal]:
    """A text in the markup that the parameter is named for."""
    parameter = request.parameter
    is_a_text = parameter.meaning == "text" and parameter.head != "vault"
    if is_a_text and (extension := _KINDS.get(parameter.head)) in _MARKUP:
        yield Proposal(sample(extension, request.marker).decode(), LIKELY + 0.4, "fresh")


def uploads(request: Request) -> Iterator[Proposal]:
    """A whole file, for a parameter that takes base64."""
    parameter = request.parameter
    about = f"{parameter.spot.name} {parameter.text} {request.complaints}"
    if parameter.type == "string" and re.search(r"(?i)base ?64", about):
        kinds = [extension for extension in _extensions(request) if extension in EXTENSIONS]
        for extension in (*kinds[:2], ".txt"):
            encoded = base64.b64encode(sample(extension, request.marker)).decode()
            yield Proposal(encoded, LIKELY + 0.4, "fresh")


def extensions_in(text: str) -> list[str]:
    """Those that it spells out, and then those of the kinds of file that it names."""
    found = [f".{end}" for end in _EXTENSION.findall(text) if end not in _NOT_EXTENSIONS]
    found += [".docx"] * bool(re.search(r"\bWord\b", text))
    return found + [_KINDS[word] for word in words(text) if word in _KINDS]


def _names(value: str, path: str) -> bool:
    return value == path or path.endswith(f"/{value}")


def _about(parameter: Parameter) -> str:
    return f"{parameter.text} {parameter.tool.description[:400]}"


def _extensions(request: Request) -> list[str]:
    """The kinds of file that the parameter seems to take, from the nearest clue outwards."""
    parameter, tool = request.parameter, request.parameter.tool
    first_sentence = tool.description.partition("\n")[0].partition(". ")[0]
    clues = (
        request.complaints,
        parameter.spot.schema.get("pattern", ""),
        f"{parameter.spot.name} {parameter.text}",
        " ".join(f" .{end}" for end in _EXTENSION.findall(first_sentence)),
        tool.name,
        first_sentence,
    )
    found: list[str] = []
    for clue in clues:
        found += extensions_in(clue)
    # A server that speaks of one kind of document means that kind wherever it says no more.
    spoken = {_KINDS[word] for word in tool.toolset.themes if word in _KINDS}
    spoken |= {".docx"} if {"word", "document"} <= tool.toolset.themes else set()
    papers = [extension for extension in _WHOLE_SERVER if extension in spoken]
    if len(papers) == 1 and not _EXTENSION.search(f"{parameter.text} {first_sentence}"):
        own = [e for word in parameter.words if (e := _KINDS.get(word))]
        found = found + papers if request.complaints else own + papers + found
    return list(dict.fromkeys(found + [".py"] * tool.toolset.is_about_code))[:4]


def _targets(
    request: Request, project: Project, extensions: list[str], knowledge: Knowledge
) -> Iterator[tuple[str, float, int | None]]:
    parameter = request.parameter
    meaning, new = parameter.meaning, request.wants_new
    meaning = "folder" if _NO_FOLDER.search(request.complaints) else meaning
    old_cost, new_cost = (PLAUSIBLE + 0.5, LIKELY) if new else (LIKELY, POSSIBLE + 0.5)
    fresh = f"{project.root}/{request.marker}"
    if meaning == "repository":
        yield project.repository.path if project.repository else project.root, LIKELY, None
        yield fresh, new_cost + 0.2, None
        return
    doubt = 0.0 if meaning == "folder" else PLAUSIBLE if meaning == "file" else 0.4
    if parameter.tool.verb in ("list", "search", "find") or "git" in parameter.tool.name:
        doubt -= 0.6 * (meaning == "path")
    # The root is the one folder that no tool should be asked to remove or move.
    inner = parameter.tool.verb in ("delete", "remove", "move", "rename", "copy")
    # A tool for a folder of some kind of file may not look below it.
    holders = (posixpath.dirname(p) for p in project.files if p.endswith(tuple(extensions[:1])))
    below = next((folder for folder in holders if folder != project.root), None)
    others = dict.fromkeys(filter(None, (*project.folders[:1], request.complaints and below)))
    for rank, folder in enumerate((*[project.root] * (not inner), *others)):
        yield folder, old_cost + doubt + 0.5 * rank, None
    yield fresh, new_cost + doubt + 0.1, None
    doubt = PLAUSIBLE if meaning == "folder" else 0.0
    # A copy keeps the kind of its original.
    kept = [posixpath.splitext(v)[1] for v in request.chosen if isinstance(v, str) and "/" in v]
    for rank, extension in enumerate(
        dict.fromkeys(filter(None, (*extensions, *kept, ".txt", ".md")))
    ):
        yield fresh + extension, new_cost + doubt + 0.7 * rank, None
    for rank, (path, source) in enumerate(_existing(request, project, extensions, knowledge)):
        yield path, old_cost + doubt + min(0.6 * rank, 1.5 + 0.2 * rank), source


def _existing(
    request: Request, project: Project, extensions: list[str], knowledge: Knowledge
) -> list[tuple[str, int | None]]:
    inside = (path for path in knowledge.own_files if path.startswith(f"{project.root}/"))
    own: dict[str, int | None] = dict.fromkeys(inside)
    seeded: dict[str, int | None] = dict.fromkeys(project.files or own)
    if "/" not in mended("a/b", request.complaints):  # A bare name can reach only the top folder.
        seeded = dict.fromkeys(sorted(seeded, key=lambda path: path.count("/")))
    made = {path: call for path, call in knowledge.files.items() if path.startswith(project.root)}
    ordered: list[tuple[str, int | None]] = []
    for folder in (v for v in request.chosen if isinstance(v, str) and v != project.root):
        ordered += [(p, None) for p in seeded if _names(folder, posixpath.dirname(p))][:1]
    for extension in extensions:
        for files in (seeded, made, own):
            ordered += [item for item in files.items() if item[0].endswith(extension)][:1]
    ordered += [*list(seeded.items())[:2], *list(made.items())[:1]]
    # One of every other kind, for a tool that does not say which it takes.
    ordered += {posixpath.splitext(path)[1]: (path, None) for path in reversed(seeded)}.values()
    return list(dict.fromkeys(ordered))[:12]


def _spellings(request: Request, path: str, root: str) -> Iterator[tuple[str, float, str]]:
    parameter = request.parameter
    about = f"{request.complaints} {parameter.text or parameter.tool.description}".lower()
    inside = any(value == root for value in request.chosen) or parameter.head == "name"
    relative = inside or (
        "relative" in about and "absolute" not in about.replace("not absolute", "")
    )
    yield path, 0.5 * relative + 0.2 * inside, f"absolute in {root}"
    yield posixpath.relpath(path, root), 0.5 * (not relative), f"relative to {root}"
    folder = posixpath.dirname(path)
    if parameter.has("name filename") and root not in (folder, path):
        apart = any(isinstance(value, str) and _names(value, folder) for value in request.chosen)
        yield posixpath.basename(path), -0.3 if apart else 1.0, ""
