"""Turns a launch and its contents into a blueprint, once for all the cells of a template."""

import os
from collections.abc import Iterable
from contextlib import suppress

from toolwitness_sandbox import linux
from toolwitness_sandbox.blueprint import Blueprint, Layer
from toolwitness_sandbox.container import files, mounts, system
from toolwitness_sandbox.container.tree import Tree
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.exposure.credentials import is_credential
from toolwitness_sandbox.paths import follow, innermost, link_target, outermost, within
from toolwitness_sandbox.spec import WORKSPACE, Contents, Launch

MAX_COPY_BYTES = 2 << 30


def build(folder: str, owner: int, launch: Launch, contents: Contents) -> Blueprint:
    os.mkdir(folder)
    tree = Tree(folder, owner)
    read_only = _add_system(tree, launch)
    code = _expose(tree, (*launch.installation, *launch.mounts), read_only)
    _open_named_files(tree, launch)
    for path in (*system.secrets(launch), *launch.hidden):
        tree.hide(path)
    for source, path in contents.copies:
        hide = not launch.expose_credentials
        _copy(source, tree.make_folders(path), owner, hide_credentials=hide)
    # Folders come last, or the files put in them would change their times.
    entries = sorted(contents.entries, key=lambda entry: entry.kind == "folder")
    for path in (*launch.stand_ins, *launch.empty_folders, launch.workdir):
        tree.make_folders(path)
    for entry in (*system.entries(tree), *entries):
        tree.put(entry)

    layers = [Layer(path=path, sources=(source,)) for path, source in read_only.items()]
    for number, (path, part) in enumerate(tree.parts.items()):
        if path != "/":
            sources = (part.patch, part.source) if part.source else (part.patch,)
            layers.append(mounts.merged(path, sources, f"{folder}/view{number}"))
    seed_bytes, seed_files = _measure(tree.seed)
    data = {tree.resolve(path) for path in (WORKSPACE, *launch.folders, *launch.mounts)}
    return Blueprint(
        folder=folder,
        owner=owner,
        seed=tree.seed,
        seed_bytes=seed_bytes,
        seed_files=seed_files,
        layers=tuple(sorted(layers, key=lambda layer: layer.path)),
        code=(*system.CODE, *code),
        data=tuple(sorted(data)),
    )


def _add_system(tree: Tree, launch: Launch) -> dict[str, str]:
    """Returns the folders that can be given neither as an overlay nor as a copy."""
    read_only = {}
    for path, source in system.parts(launch):
        if os.path.islink(source):
            files.make_link(tree.vacate(path), os.readlink(source), tree.owner)
        elif os.path.isfile(source):
            files.copy_file(source, tree.vacate(path), tree.owner)
        elif path in system.CODE and _holds_mounts(source):
            tree.make_folders(path)
            read_only[path] = source
        else:
            _add_layer(tree, path, source, private=launch.system is not None)
            if launch.system:
                tree.make_writable(path, private=True)
            else:
                tree.make_writable(path, depth=2 if path in system.CODE else None)
    return read_only


def _add_layer(tree: Tree, path: str, source: str, *, private: bool) -> None:
    if not _holds_mounts(source):
        tree.add_layer(path, source)
        return
    # An overlay refuses a lower layer with mounts in it.
    _copy(source, tree.add_layer(path, None), tree.owner, closed_too=private, tree=tree)


def _holds_mounts(source: str) -> bool:
    return any(point != source and within(point, source) for point in linux.mount_points())


def _expose(tree: Tree, paths: Iterable[str], read_only: dict[str, str]) -> list[str]:
    """Give each host path at its own place, with the links that lead to it."""
    links: dict[str, str] = {}

    def record(path: str) -> str | None:
        if (target := link_target(path)) is not None:
            links[path] = target
        return target

    real = sorted({path for path, exists in (follow(path, record) for path in paths) if exists})
    tops = outermost(real)
    for path in filter(os.path.isdir, real):
        private = _is_private(tree, path)
        if innermost(path, tree.parts) == "/":
            _add_layer(tree, path, path, private=private)
        if private or path in tops or tree.is_closed(path):
            tree.make_writable(path, private=private)
    for path in real:
        if os.path.isfile(path) and innermost(path, (*tree.parts, *read_only)) == "/":
            files.copy_file(path, tree.vacate(path), tree.owner)
    for path, target in links.items():
        if innermost(path, tree.parts) == "/" and not os.path.lexists(tree.locate(path)[0]):
            files.make_link(tree.vacate(path), target, tree.owner)
    return real


def _is_private(tree: Tree, folder: str) -> bool:
    """Whether a strict umask closed a folder's files, as opposed to a choice about a few."""
    closed = [tree.is_closed(entry.path) for entry in files.entries_of(folder)]
    return 2 * sum(closed) > len(closed)


def _open_named_files(tree: Tree, launch: Launch) -> None:
    exposed = [os.path.realpath(path) for path in (*launch.installation, *launch.mounts)]
    for path in (*launch.argv[:2], *launch.mounts):
        if os.path.isabs(path) and os.path.isfile(path):
            real = os.path.realpath(path)
            if innermost(real, exposed) and tree.is_closed(real):
                with suppress(PermissionError):
                    files.copy_file(real, tree.vacate(real), tree.owner)


def _copy(
    source: str,
    drafted: str,
    owner: int,
    *,
    hide_credentials: bool = False,
    closed_too: bool = True,
    tree: Tree | None = None,
) -> None:
    room = MAX_COPY_BYTES

    def wanted(entry: os.DirEntry[str]) -> bool:
        nonlocal room
        if hide_credentials and is_credential(entry.path):
            return False
        if tree and not closed_too and tree.is_closed(entry.path):
            return False
        room -= entry.stat(follow_symlinks=False).st_size
        if room < 0:
            raise SandboxError(
                f"{source} holds more than {MAX_COPY_BYTES >> 30} GiB, too much to copy to a cell.",
                "Name a smaller folder.",
            )
        return True

    files.copy_tree(source, drafted, owner, wanted)


def _measure(folder: str) -> tuple[int, int]:
    size = count = 0
    pending = [folder]
    while pending:
        for entry in files.entries_of(pending.pop()):
            count += 1
            size += entry.stat(follow_symlinks=False).st_blocks * 512
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
    return size, count
