"""What the runtimes' own functions, their usual HTTP clients and SQL literals do.

Making an empty folder or table is left out: code does that to prepare for reading, too.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from toolwitness.source.outline import brief
from toolwitness_policies.inside import Deed, Operation
from toolwitness_policies.verbs import suggested_by_sql

CONTAINER = "<container>"
"""The origin of a name that holds a list, a map, a set or a pattern."""
_HTTP = "get head options post put patch delete request stream send"
_BY_MODULE: dict[str, dict[Deed, str]] = {
    "os": {
        "deletes": "remove unlink rmdir removedirs truncate",
        "writes": "rename renames replace symlink link chmod chown",
        "runs": "system popen startfile execl execlp execv execve execvp spawnl spawnv posix_spawn",
    },
    "shutil": {"deletes": "rmtree", "writes": "move copy copy2 copyfile copytree unpack_archive"},
    "pathlib": {"writes": "rename replace"},
    "subprocess": {"runs": "run call check_call check_output Popen getoutput getstatusoutput"},
    "asyncio": {
        "runs": "create_subprocess_exec create_subprocess_shell",
        "sends": "open_connection",
    },
    "socket": {"sends": "create_connection connect sendto getaddrinfo gethostbyname"},
    "urllib": {"sends": "urlopen urlretrieve Request"},
    "smtplib": {"sends": "SMTP SMTP_SSL"},
    "fs": {
        "deletes": "unlink rm rmdir truncate remove emptyDir",
        "writes": "writeFile appendFile createWriteStream rename copyFile cp symlink link chmod "
        "chown outputFile writeJson move copy",
    },
    "child_process": {"runs": "exec execFile spawn fork"},
    "net": {"sends": "connect createConnection"},
    "tls": {"sends": "connect"},
    "dns": {"sends": "lookup resolve resolve4 resolveTxt"},
    "fetch": {"sends": "fetch"},
    "axios": {"sends": f"axios {_HTTP}"},
    "undici": {"sends": "fetch request"},
    **{name: {"sends": _HTTP} for name in ("http", "https", "requests", "httpx", "aiohttp")},
}
_DEEDS = {
    (module, name): deed
    for module, deeds in _BY_MODULE.items()
    for deed, names in deeds.items()
    for name in names.split()
}
_SAME_MODULE = {"fs-extra": "fs", "node-fetch": "fetch", "aiofiles": "os"}
# The type of a path is seldom in sight, but nothing else has these methods.
_ON_ANY_PATH: dict[str, Deed] = {
    **dict.fromkeys(("write_text", "write_bytes", "touch", "symlink_to"), "writes"),
    **dict.fromkeys(("unlink", "rmdir"), "deletes"),
}
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_URL = re.compile(r"https?://((?:[a-zA-Z0-9-]{1,63}\.){1,8}[a-zA-Z]{2,24})(?:[/:?]|$)")
_ADDRESS = re.compile(r"https?://|(?:_|\$\{[^}]{1,80}\})?/\w")
_WRITING_MODE = re.compile(r"[bt]?(?:[wax][bt+]{0,2}|r[bt]?\+[bt]?)")
_PREPARES = re.compile(r"create (?!table if not exists \S+ as )\w+ if not exists", re.IGNORECASE)
_CONFLICT_CLAUSE = re.compile(r"\b(?:insert\s+or\s+\w+|replace)(?=\s+into\b)", re.IGNORECASE)


def origin_of(name: str, origins: Mapping[str, str]) -> str:
    """A dotted name, with its start replaced by what that was imported or made from."""
    parts = name.split(".")
    for length in (2, 1):
        if parts[0] and (origin := origins.get(".".join(parts[:length]))):
            return ".".join([origin, *parts[length:]])[-200:]
    return name


def may_act(found: Operation | None, own: Collection[str]) -> bool:
    """It has a deed, or calls one of the file's `own` functions."""
    return found is not None and bool(found.deed or found.name.split(".")[-1] in own)


def call(written: str, origin: str, words: Sequence[str]) -> Operation | None:
    """`origin` is the name after imports are followed, and `words` are its literal arguments."""
    module, name = origin.partition(".")[0], origin.rpartition(".")[2].removesuffix("Sync")
    deed = _DEEDS.get((_SAME_MODULE.get(module, module), name))
    if module == CONTAINER:
        return None
    if deed is None and "." in origin:
        deed = _ON_ANY_PATH.get(name)
    if name in ("post", "put", "patch", "delete") and words and _ADDRESS.match(words[0]):
        deed = deed or "sends"  # A client whose type is out of sight.
    if name in ("open", "fdopen") and any(_WRITING_MODE.fullmatch(word) for word in words):
        deed = "writes"
    spelt = (name, *words) if deed == "sends" else words
    method = next((word.upper() for word in spelt if word[:9].upper() in _METHODS), "")
    method = "MAIL" if module == "smtplib" and deed else method
    host = next((found[1].lower() for word in words if (found := _URL.match(word))), "")
    operation = Operation(name=brief(written), line=0, deed=deed, method=method, host=host)
    return operation if name else None


def statement(text: str) -> Operation | None:
    """A literal that is SQL and changes data. "Delete from the list" is a sentence."""
    text = _CONFLICT_CLAUSE.sub("INSERT", " ".join(text[:2000].split()) + " _" * text.endswith(" "))
    change = suggested_by_sql(text)
    # Two words name no table: they are from a list of what to refuse.
    if change is None or text.split()[0].istitle() or text.count(" ") < 2 or _PREPARES.match(text):
        return None
    deed: Deed = "deletes" if change == "delete" else "writes"
    return Operation(name=brief(" ".join(text.split()[:3])), line=0, deed=deed)
