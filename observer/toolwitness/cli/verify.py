"""`toolwitness verify`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def command(
    bundle: Annotated[Path, Argument(metavar="BUNDLE", help="A folder that --out wrote.")],
    digest: Annotated[
        str | None,
        Option("--digest", metavar="sha256:HEX", help="The digest that the bundle must have."),
    ] = None,
) -> None:
    """Check a bundle's digests. Exit 1 names each file that was changed, added or removed."""
    from toolwitness import errors
    from toolwitness.bundle import manifest as manifests
    from toolwitness.render.terminal import write_text
    from toolwitness.text.escape import visible
    from toolwitness.text.words import counted

    try:
        manifest = manifests.read_manifest(bundle)
    except manifests.DamagedManifest as error:
        damage = {manifests.MANIFEST: error.problem}
    else:
        damage = manifests.find_damage(bundle, manifest)
        if digest is not None and digest.lower().removeprefix("sha256:") != manifest.digest[7:]:
            damage[manifests.MANIFEST] = f"has the digest {manifest.digest}, not the one given"
        if not damage:
            files = counted(len(manifest.files), "file")
            write_text(f"{visible(str(bundle))} is intact: {files}, {manifest.digest}\n")
            _tell_if_partial(bundle)
            return
    lines = [f"FAILED {visible(f'{bundle / name} {problem}')}" for name, problem in damage.items()]
    write_text("\n".join([*lines, "This is not the bundle as it was written.", ""]))
    raise Exit(errors.Exit.VIOLATION)


def _tell_if_partial(bundle: Path) -> None:
    from toolwitness.bundle.earlier import earlier_in
    from toolwitness.cli.console import show_note
    from toolwitness.errors import UsageError

    # A bundle can be intact and yet hold what this release cannot read.
    with suppress(UsageError):
        for each in earlier_in(bundle):
            if each.report.partial:
                show_note(f"{each.folder} is partial: its audit was interrupted.")
