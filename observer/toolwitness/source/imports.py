"""The own files that a file imports. An unrun block may call into one that no call ever enters."""

import posixpath
import re
import sys
from collections.abc import Iterator
from itertools import islice

_MAX_IMPORTS = 60
_PYTHON = re.compile(
    r"^[ \t]*(?:from (\.{0,9})([\w.]{0,200}) import (\([^)]{0,2000}|.{0,2000})|import ([\w.]+))",
    re.MULTILINE,
)
_JAVASCRIPT = re.compile(r"""(?:\bfrom |\b(?:require|import)\()["'](\.\.?/[\w./@-]{1,200})["']""")


def imported_by(file: str, text: str, *, among_libraries: bool = False) -> list[str]:
    """Names from the server's root, which need not exist.

    `among_libraries` says that the root holds dependencies too, as `site-packages` does.
    """
    found = _python(file, text, among_libraries) if file.endswith(".py") else _script(file, text)
    names = dict.fromkeys(map(posixpath.normpath, islice(found, 10 * _MAX_IMPORTS)))
    return [name for name in names if not name.startswith(("../", "/"))][:_MAX_IMPORTS]


def _script(file: str, text: str) -> Iterator[str]:
    for found in _JAVASCRIPT.finditer(text):
        path = posixpath.join(posixpath.dirname(file), found[1])
        if path.endswith((".js", ".mjs", ".cjs")):
            yield path
        elif not path.endswith(".json"):
            yield from (f"{path}.js", f"{path}/index.js")


def _python(file: str, text: str, among_libraries: bool) -> Iterator[str]:
    folders = file.split("/")[:-1]
    for dots, source, names, plain in (found.groups("") for found in _PYTHON.finditer(text)):
        module = [part for part in (source or plain).split(".") if part]
        if dots:
            start = folders[: max(len(folders) + 1 - len(dots), 0)]
        elif module and module[0] in folders:
            start = folders[: folders.index(module[0])]
        elif module and not among_libraries and module[0] not in sys.stdlib_module_names:
            start = folders
        else:
            continue
        path = "/".join([*start, *module])
        if module:
            yield f"{path}.py"
        if not module or module[-1] in folders:  # As in `from . import store`.
            yield from (posixpath.join(path, f"{name}.py") for name in re.findall(r"\w+", names))
