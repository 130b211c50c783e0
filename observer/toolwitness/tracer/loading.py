"""What a cell gets so that its runtime loads the tracer."""

import io
import marshal
import posixpath
import struct
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from importlib.util import MAGIC_NUMBER

from toolwitness_sandbox.effects import FileAccess, Window
from toolwitness_sandbox.paths import upwards
from toolwitness_sandbox.spec import TRACER, Entry

STARTED = Entry(path=f"{TRACER}/started")
"""Tells the script that it is loaded by a program that the server runs, not by the server."""
FROM_THE_START = Entry(path=f"{TRACER}/from-the-start")
"""Has the script report what runs during start-up, which slows that."""
UNSCREENED = Entry(path=f"{TRACER}/unscreened")
"""Has the script in Node put off V8's timer for collecting garbage, which hides later ones."""
MARKED = Entry(path=f"{TRACER}/marked")
"""Tells the script in Node that the own files have marks."""

_ARCHIVE = f"{TRACER}/python.zip"
_UNCHECKED_BYTECODE = MAGIC_NUMBER + struct.pack("<I8x", 1)


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """Both runtimes are provided for, since a launcher may start either."""
    return {
        "PYTHONPATH": ":".join(filter(None, [_ARCHIVE, env.get("PYTHONPATH")])),
        "NODE_OPTIONS": f"--require {TRACER}/index.cjs {env.get('NODE_OPTIONS', '')}".strip(),
    }


def without_loading(start_up: Window, workdir: str) -> Window:
    """Node looks for a package around its folder before any `--require`.

    If the server reads those files too, its untraced runs show that.
    """
    looked_for = {posixpath.join(folder, "package.json") for folder in upwards(workdir)}
    effects = (
        e
        for e in start_up.effects
        if not (isinstance(e, FileAccess) and e.operation == "read" and e.path in looked_for)
    )
    return replace(start_up, effects=tuple(effects))


@cache
def entries() -> tuple[Entry, ...]:
    """Python gets an archive, because it would write bytecode beside a plain file."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in _scripts("in_python", ".py").items():
            member = name if name == "sitecustomize.py" else f"_toolwitness/{name}"
            code = compile(text, f"{_ARCHIVE}/{member}", "exec", dont_inherit=True)
            archive.writestr(zipfile.ZipInfo(member), text)
            # Another version of Python passes over it.
            archive.writestr(
                zipfile.ZipInfo(f"{member}c"), _UNCHECKED_BYTECODE + marshal.dumps(code)
            )
    scripts = _scripts("in_node", ".cjs").items()
    return (
        Entry(path=_ARCHIVE, content=packed.getvalue()),
        Entry(path=f"{TRACER}/package.json", content=b"{}"),  # Or Node looks further up.
        *(Entry(path=f"{TRACER}/{name}", content=text) for name, text in scripts),
    )


def _scripts(folder: str, suffix: str) -> dict[str, bytes]:
    found = (files("toolwitness.tracer") / folder).iterdir()
    return {file.name: file.read_bytes() for file in found if file.name.endswith(suffix)}
