"""Runs in place of every build hook that uv calls, so that no package's code runs on the host.

It hands over a wheel that a cell has built from the source in the working directory. If there is
none yet, it leaves a request for one. uv's script is parsed for where to answer, and never run.
"""

import ast
import hashlib
import os
import shutil
import sys


def _place(node: ast.AST) -> str:
    """The first path in a piece of uv's script."""
    texts = [n for n in ast.walk(node) if isinstance(n, ast.Constant)]
    paths = [os.fsdecode(n.value) for n in texts if isinstance(n.value, (str, bytes))]
    cache = os.environ["UV_CACHE_DIR"] + os.sep
    return next(path for path in map(os.path.normpath, paths) if path.startswith(cache))


def _identity(source: bytes) -> str:
    """uv may unpack an archive in a new place at each try, so that is known by its content."""
    if not source.startswith(os.fsencode(os.environ["UV_CACHE_DIR"] + "/sdists-")):
        return hashlib.sha256(source).hexdigest()
    digest = hashlib.sha256()
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(".") for name in names)
    for path in sorted(filter(os.path.isfile, paths)):
        with open(path, "rb") as file:
            digest.update(os.fsencode(path) + hashlib.sha256(file.read()).digest())
    return "archive-" + digest.hexdigest()


def main() -> None:
    source = os.getcwdb()
    order = os.path.join(os.environ["TOOLWITNESS_BUILDS"], _identity(source))
    if not os.path.isdir(order):
        with open(order + ".wanted", "wb") as request:
            request.write(source)
        return
    *_, hook, reply = ast.parse(sys.orig_argv[-1]).body
    # To a hook that asks for metadata, an empty answer means "take it from the wheel".
    name = ""
    if isinstance(hook, ast.Assign):
        (name,) = os.listdir(order)
        shutil.copyfile(os.path.join(order, name), os.path.join(_place(hook), name))
    with open(_place(reply), "w") as answer:
        answer.write(name)
    os._exit(0)


if __name__ == "__main__":
    main()
